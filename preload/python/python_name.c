#include "python/python_name.h"

#include <string.h>

#include "format/trace_format.h"
#include "python/python_code.h"

struct python_name python_name_parse(const struct python_layout *layout, const char *text)
{
    const char *file_end = strstr(text, ".py:");
    const char *function = file_end ? file_end + strlen(".py:") : text;
    struct python_name name = {layout, text, file_end ? (size_t)(function - 1 - text) : 0,
                               function};
    const char *dot = strrchr(function, '.');
    if (dot && layout->minor == 10) /* its code objects have no qualified name */
        name.function = dot + 1;
    return name;
}

/* True if `text` is `tail`, or ends with `separator` and then `tail`. */
static bool ends_with_part(const char *text, const char *tail, size_t tail_length, char separator)
{
    size_t length = strlen(text);
    return length >= tail_length && memcmp(text + length - tail_length, tail, tail_length) == 0 &&
           (length == tail_length || text[length - tail_length - 1] == separator);
}

bool python_name_matches(const struct python_name *name, const char *code)
{
    char text[TRACE_MAX_STRING];
    python_code_name(name->layout, code, text, sizeof text);
    if (!ends_with_part(text, name->function, strlen(name->function), '.'))
        return false;
    python_code_file(name->layout, code, text, sizeof text);
    return !name->file_length || ends_with_part(text, name->file, name->file_length, '/');
}
