#include "output/ci/markdown_remark.h"

#include <string.h>

#include "base/text.h"
#include "output/ci/markdown_text.h"

static void append_line(GString *out, const Repository *repository,
                        const struct repository_line *line)
{
    struct repository_line shown = *line;
    g_autofree char *link = repository_link(repository, &shown);
    g_autofree char *name = g_strdup_printf("%s:%u", shown.path, shown.line);
    if (link)
        g_string_append_c(out, '[');
    markdown_code(out, name, IN_LINE);
    if (link)
        g_string_append_printf(out, "](%s)", link);
}

static void append_place(GString *out, const Repository *repository, const struct remark *remark)
{
    const struct frame *frame = remark->place.frame;
    gboolean is_repository_line = frame && remark->line.frame == frame;
    g_autofree char *name = frame && frame->line
                                ? g_strdup_printf("%s:%u", frame->file, frame->line)
                                : g_strdup(remark->place.file);
    gboolean has_no_source = frame && frame->kind == FRAME_NATIVE && !frame->line;
    if (is_repository_line)
        append_line(out, repository, &remark->line);
    else
        markdown_code(out, has_no_source ? remark->place.function : name, IN_LINE);
    g_string_append(out, has_no_source ? " (" : " in ");
    markdown_code(out, has_no_source ? name : remark->place.function, IN_LINE);
    g_string_append(out, has_no_source ? ")" : "");
    if (!is_repository_line && remark->line.frame) {
        g_string_append(out, ", from ");
        append_line(out, repository, &remark->line);
    }
}

static void append_paragraph(GString *out, const char *label, const char *text)
{
    g_string_append(out, label);
    markdown_prose(out, text, IN_LINE);
    g_string_append(out, "\n\n");
}

static void append_cost(const struct page *page, const struct finding *finding)
{
    g_autofree char *cost = wording_of_finding(page, finding, put_cost);
    g_autofree char *hook =
        finding->hook.function ? wording_of_finding(page, finding, put_hook) : NULL;
    markdown_prose(page->out, category_name(page->analysis->categories, finding->origin->category),
                   IN_LINE);
    g_string_append(page->out, " · ");
    markdown_prose(page->out, cost, IN_LINE);
    if (hook) {
        g_string_append(page->out, " · ");
        markdown_prose(page->out, g_strchug(hook), IN_LINE);
    }
}

static void append_advice(const struct page *page, const struct finding *finding)
{
    const struct statement *accepted = finding->accepted_by;
    g_autofree char *message = wording_of_finding(page, finding, put_finding_message);
    append_paragraph(page->out, "", message);
    append_paragraph(page->out, "**Fix:** ", finding->fix);
    if (accepted) {
        g_autofree char *text = g_strdup_printf("at %s:%u, because %s", accepted->file,
                                                accepted->line, accepted->reason);
        append_paragraph(page->out, "**Accepted** ", text);
    }
    if (page->options->stacks || page->options->explain) {
        g_autofree char *details = wording_of_finding(page, finding, put_finding_details);
        markdown_block(page->out, "text", details);
    }
}

static void append_summary(GString *out, const struct remark *remark)
{
    const char *summary = remark->change ? remark->change->summary : remark->name;
    g_autofree char *text = g_strdup(summary);
    if (g_str_has_suffix(text, "."))
        text[strlen(text) - 1] = '\0';
    markdown_prose(out, text, IN_LINE);
}

void markdown_remark(const struct page *page, const Repository *repository,
                     const struct remark *remark)
{
    GString *out = page->out;
    const struct frame *frame = remark->place.frame;
    g_string_append(out, "#### ");
    append_summary(out, remark);
    g_string_append(out, "\n\n");
    if (remark->place.file) {
        g_string_append(out, "At ");
        append_place(out, repository, remark);
        if (remark->finding) {
            g_string_append(out, " · ");
            append_cost(page, remark->finding);
        }
        g_string_append(out, "\n\n");
    }
    if (frame && frame->source) {
        g_autofree char *source = text_printable(frame->source);
        markdown_block(out, frame->kind == FRAME_PYTHON ? "python" : "cpp", source);
    }
    if (remark->finding)
        append_advice(page, remark->finding);
    else if (remark->change && remark->change->fix)
        append_paragraph(out, "**Fix:** ", remark->change->fix);
    /* The other effects are rows of the table of counts. */
    for (guint i = 0; i < remark->effects->len; i++) {
        const struct change *effect = remark->effects->pdata[i];
        if (effect->subject == SUBJECT_BUDGET)
            append_paragraph(out, "**Budget:** ", effect->summary);
    }
}

void markdown_remark_item(const struct page *page, const Repository *repository,
                          const struct remark *remark)
{
    g_string_append(page->out, "- ");
    append_summary(page->out, remark);
    if (remark->place.file) {
        g_string_append(page->out, ", at ");
        append_place(page->out, repository, remark);
    }
    g_string_append_c(page->out, '\n');
}
