#include "base/error.h"

#include <stdio.h>

#include "base/text.h"

gboolean fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(
        error, g_error_new_valist(g_quark_from_static_string("stalltrace"), 0, format, arguments));
    va_end(arguments);
    return FALSE;
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    fprintf(stderr, "stalltrace: %s\n", printable);
}
