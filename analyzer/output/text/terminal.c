#include "output/text/terminal.h"

#include <string.h>

#include "base/text.h"

enum {
    ROWS_SHOWN = 10
};

struct page plain_page(const Gate *gate)
{
    static const struct output_options plain = {0};
    return (struct page){g_string_new(NULL), gate ? gate->now.analysis : NULL, &plain, gate};
}

char *plain_page_text(const struct page *page)
{
    if (g_str_has_suffix(page->out->str, "\n"))
        g_string_truncate(page->out, page->out->len - 1);
    return g_string_free(page->out, FALSE);
}

static struct page plain_copy(const struct page *page, struct output_options *options)
{
    *options = *page->options;
    options->colour = FALSE;
    return (struct page){g_string_new(NULL), page->analysis, options, page->gate};
}

char *wording_of(const struct page *page, void (*put_part)(const struct page *))
{
    struct output_options options;
    const struct page copy = plain_copy(page, &options);
    put_part(&copy);
    return plain_page_text(&copy);
}

char *wording_of_finding(const struct page *page, const struct finding *finding,
                         void (*put_part)(const struct page *, const struct finding *))
{
    struct output_options options;
    const struct page copy = plain_copy(page, &options);
    put_part(&copy, finding);
    return plain_page_text(&copy);
}

void put(const struct page *page, enum style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "",      [STYLE_BOLD] = "1",     [STYLE_DIM] = "2",   [STYLE_RED] = "1;31",
        [STYLE_YELLOW] = "1;33", [STYLE_GREEN] = "1;32", [STYLE_CYAN] = "36",
    };
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(text);
    if (page->options->colour && style != STYLE_PLAIN)
        g_string_append_printf(page->out, "\033[%sm%s\033[0m", codes[style], printable);
    else
        g_string_append(page->out, printable);
}

/* In a GitHub Actions log, a line that starts with "::" or holds "##[" is a command. */
static void escape_workflow_commands(GString *out)
{
    const char *last_end = memrchr(out->str, '\n', out->len);
    const char *line = last_end ? last_end + 1 : out->str;
    while (g_unichar_isspace(g_utf8_get_char(line)))
        line = g_utf8_next_char(line);
    gssize start = line - out->str;
    if (g_str_has_prefix(line, "::"))
        g_string_insert(g_string_erase(out, start, 1), start, "\\x3a");
    for (const char *found; (found = strstr(out->str + start, "##["));) {
        start = found + strlen("##") - out->str;
        g_string_insert(g_string_erase(out, start, 1), start, "\\x5b");
    }
}

void end_line(const struct page *page)
{
    escape_workflow_commands(page->out);
    g_string_append_c(page->out, '\n');
}

void put_time(const struct page *page, enum style style, const char *before, double ns)
{
    g_autofree char *milliseconds = text_number(ns / 1e6);
    put(page, style, "%s%s ms", before, milliseconds);
}

guint rows_shown(const struct page *page, guint rows)
{
    return page->options->all_rows ? rows : MIN(rows, ROWS_SHOWN);
}

void put_hidden(const struct page *page, guint rows)
{
    if (rows == rows_shown(page, rows))
        return;
    put(page, STYLE_DIM, "%u more: --all shows them.", rows - rows_shown(page, rows));
    end_line(page);
}

char *without_template_arguments(const struct frame *frame)
{
    if (frame->kind != FRAME_NATIVE || strlen(frame->function) <= 80)
        return g_strdup(frame->function);
    GString *name = g_string_new(NULL);
    guint depth = 0;
    for (const char *at = frame->function; *at; at++) {
        if (*at == '<' && !g_str_has_suffix(name->str, "operator")) {
            if (depth == 0)
                g_string_append(name, "<...");
            depth++;
        } else if (*at == '>' && depth > 0) {
            depth--;
        }
        if (depth == 0)
            g_string_append_c(name, *at);
    }
    return g_string_free(name, FALSE);
}

void put_frame(const struct page *page, enum style style, const struct frame *frame)
{
    g_autofree char *function = without_template_arguments(frame);
    if (frame->line)
        put(page, style, "%s:%u in %s", frame->file, frame->line, function);
    else if (frame->file[0])
        put(page, style, "%s (%s)", function, frame->file);
    else
        put(page, style, "%s", function);
}

void put_hook_name(const struct page *page, const struct frame *frame)
{
    static const char inner[] = "<locals>.";
    const char *last = g_strrstr(frame->function, inner);
    put(page, STYLE_PLAIN, "%s", last ? last + strlen(inner) : frame->function);
    if (frame->line)
        put(page, STYLE_PLAIN, " (%s:%u)", frame->file, frame->line);
}

static const struct frame *outermost_annotation(const struct stack *stack)
{
    const struct frame *found = NULL;
    for (; stack; stack = stack->caller)
        if (frame_is_from(stack->frame, LIBRARY_ANNOTATION))
            found = stack->frame;
    return found;
}

void put_place(const struct page *page, enum style style, const struct origin *origin)
{
    put_frame(page, style, origin->location);
    const struct frame *outer = outermost_annotation(origin->stack);
    if (frame_is_from(origin->location, LIBRARY_ANNOTATION) && outer && outer != origin->location)
        put(page, STYLE_PLAIN, "   (in %s)", outer->function);
    if (origin->user && origin->user != origin->location)
        put(page, STYLE_PLAIN, "   (from %s:%u)", origin->user->file, origin->user->line);
}
