/* What keeps the HTML page's lists and strings short. */
#include "output/html/parts.h"

enum {
    LONGEST_STRING = 1000 /* characters */
};

json_t *short_string(const char *bytes)
{
    if (!bytes)
        return json_null();
    g_autofree char *valid = text_valid(bytes);
    if (g_utf8_strlen(valid, -1) <= LONGEST_STRING)
        return json_string(valid);
    *g_utf8_offset_to_pointer(valid, LONGEST_STRING) = '\0';
    return json_sprintf("%s...", valid);
}

gsize text_size(const json_t *value)
{
    g_autoptr(GString) text = g_string_new(NULL);
    append_page_json(text, value);
    return text->len;
}

/* Inside a script element, "</script" and "<!--" mean something even in a string. */
static int append_escaped(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            g_string_append(out, "\\u003c");
        else
            g_string_append_c((GString *)out, text[i]);
    }
    return 0;
}

void append_page_json(GString *out, const json_t *value)
{
    json_dump_callback(value, append_escaped, out,
                       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(7));
}

static void shorten_strings(json_t *row)
{
    const char *key;
    json_t *value;
    json_object_foreach (row, key, value) {
        if (json_string_length(value) > LONGEST_STRING)
            json_object_set_new(row, key, short_string(json_string_value(value)));
    }
}

void limit_list(json_t *object, const char *key, gsize size)
{
    json_t *list = json_object_get(object, key);
    size_t rows = json_array_size(list), kept = 0;
    for (gsize used = 0; kept < rows; kept++) {
        shorten_strings(json_array_get(list, kept));
        used += text_size(json_array_get(list, kept));
        if (used > size)
            break;
    }
    for (size_t row = rows; row > kept; row--)
        json_array_remove(list, row - 1);
    g_autofree char *omitted = g_strconcat(key, "_omitted", NULL);
    json_object_set_new(object, omitted, integer(rows - kept));
}
