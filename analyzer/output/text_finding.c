/* One finding in the text report. */
#include <string.h>

#include "base/text.h"
#include "output/terminal.h"

static void put_cost(const struct page *page, const struct finding *finding)
{
    g_autofree char *per_step = text_number(finding->per_step);
    g_autofree char *least = text_bytes((double)finding->least_bytes);
    g_autofree char *most = text_bytes((double)finding->most_bytes);
    if (finding->steady_steps == 0)
        put(page, STYLE_PLAIN, "%" G_GUINT64_FORMAT " in the run", finding->total);
    else
        put(page, STYLE_PLAIN, "%s per step", per_step);
    if (finding->steps_fired < finding->steady_steps)
        put(page, STYLE_PLAIN, " (in %u of %u steps)", finding->steps_fired, finding->steady_steps);
    if (finding->stops_after_step)
        put(page, STYLE_PLAIN, ", none after step %u", finding->stops_after_step);
    if (finding->most_bytes > 0 && strcmp(least, most) == 0)
        put(page, STYLE_PLAIN, ", %s each", most);
    else if (finding->most_bytes > 0)
        put(page, STYLE_PLAIN, ", %s to %s each", least, most);
    if (page->analysis->device == DEVICE_GPU) {
        g_autofree char *milliseconds = text_number(finding->blocked_ns / 1e6);
        put(page, STYLE_PLAIN, ", blocked %s ms%s", milliseconds,
            finding->steady_steps ? " per step" : "");
    }
    if (page->analysis->ranks > 1)
        put(page, STYLE_PLAIN, ", on %u of %u ranks", finding->ranks, page->analysis->ranks);
}

/* C++ template arguments can run to thousands of characters. */
static char *without_template_arguments(const struct frame *frame)
{
    if (frame->kind != FRAME_NATIVE || strlen(frame->function) <= 80)
        return g_strdup(frame->function);
    GString *name = g_string_new(NULL);
    guint depth = 0;
    for (const char *at = frame->function; *at; at++) {
        if (*at == '<' && !g_str_has_suffix(name->str, "operator") && depth++ == 0)
            g_string_append(name, "<...");
        depth -= *at == '>' && depth > 0;
        if (depth == 0)
            g_string_append_c(name, *at);
    }
    return g_string_free(name, FALSE);
}

static void put_frame(const struct page *page, enum style style, const struct frame *frame)
{
    g_autofree char *function = without_template_arguments(frame);
    if (frame->line)
        put(page, style, "%s:%u in %s", frame->file, frame->line, function);
    else if (frame->file[0])
        put(page, style, "%s (%s)", function, frame->file);
    else
        put(page, style, "%s", function);
}

static void put_location(const struct page *page, const struct origin *origin)
{
    put(page, STYLE_PLAIN, "  ");
    put_frame(page, STYLE_BOLD, origin->location);
    if (origin->user && origin->user != origin->location)
        put(page, STYLE_PLAIN, "   (from %s:%u)", origin->user->file, origin->user->line);
    end_line(page);
    if (origin->location->source) {
        put(page, STYLE_CYAN, "    %s", origin->location->source);
        end_line(page);
    }
}

static void put_operation(const struct page *page, const struct finding *finding)
{
    const struct origin *origin = finding->origin;
    put(page, STYLE_DIM, "  Operation: %s", origin->operation);
    if (origin->aten_operation[0] && strcmp(origin->aten_operation, origin->operation) != 0)
        put(page, STYLE_DIM, " > aten::%s", origin->aten_operation);
    if (strcmp(origin->call, origin->operation) != 0)
        put(page, STYLE_DIM, " > %s", origin->call);
    if (finding->syncs_after_call)
        put(page, STYLE_DIM, " + cudaStreamSynchronize");
    if (origin->in_hook)
        put(page, STYLE_DIM, ", in an autograd hook");
    end_line(page);
}

static void put_category_reason(const struct page *page, const struct origin *origin)
{
    put(page, STYLE_DIM, "  Category: ");
    if (origin->rule) {
        put(page, STYLE_DIM, "\"%s\" (%s) matched ", origin->rule->text, origin->rule->place);
        put_frame(page, STYLE_DIM, origin->rule_frame);
    } else if (origin->category == CATEGORY_DATA) {
        put(page, STYLE_DIM,
            "no rule matched; data uploaded before the forward pass is the input batch");
    } else {
        put(page, STYLE_DIM, "no rule matched");
    }
    end_line(page);
}

static void put_stack(const struct page *page, const struct origin *origin)
{
    guint folded = 0;
    put(page, STYLE_DIM, "  Stack, innermost first:");
    for (const struct stack *at = origin->stack; at; at = at->caller) {
        if (at->frame != origin->location &&
            classifier_match(page->analysis->classifier, at->frame, TRAIT_PLUMBING)) {
            folded++;
            continue;
        }
        if (folded > 0)
            put(page, STYLE_DIM, "  [+%u folded]", folded);
        folded = 0;
        end_line(page);
        put(page, STYLE_PLAIN, "    ");
        put_frame(page, at->frame->kind == FRAME_PYTHON ? STYLE_PLAIN : STYLE_DIM, at->frame);
    }
    if (folded > 0)
        put(page, STYLE_DIM, "  [+%u folded]", folded);
    end_line(page);
}

void put_finding(const struct page *page, const struct finding *finding)
{
    static const enum style styles[] = {STYLE_BOLD, STYLE_YELLOW, STYLE_RED};
    const struct origin *origin = finding->origin;
    put(page, styles[finding->severity], "%s", severity_name(finding->severity));
    put(page, STYLE_BOLD, "  %s  %s  ", finding->detector->rule,
        rules_category_name(page->analysis->rules, origin->category));
    put_cost(page, finding);
    end_line(page);
    put_location(page, origin);
    put(page, STYLE_PLAIN, "  %s", finding->message);
    end_line(page);
    put(page, STYLE_GREEN, "  Fix:");
    put(page, STYLE_PLAIN, " %s", finding->fix);
    end_line(page);
    put_operation(page, finding);
    if (page->options->explain)
        put_category_reason(page, origin);
    if (page->options->stacks)
        put_stack(page, origin);
}
