#include "core/warn.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void warn_user(const char *format, ...)
{
    char text[1024];
    char line[sizeof text + sizeof "stalltrace: \n"];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int size = snprintf(line, sizeof line, "stalltrace: %s\n", text);
    if (write(STDERR_FILENO, line, (size_t)size) < 0)
        return; /* there is nowhere left to say it */
}
