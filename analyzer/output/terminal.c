#include "output/terminal.h"

#include "base/text.h"

void put(const struct page *page, enum style style, const char *format, ...)
{
    static const char *const codes[] = {"", "1", "2", "1;31", "1;33", "1;32", "36"};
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

void end_line(const struct page *page)
{
    g_string_append_c(page->out, '\n');
}
