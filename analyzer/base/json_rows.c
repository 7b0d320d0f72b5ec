#include "base/json_rows.h"

#include <string.h>

static int append_bytes(const char *bytes, size_t size, void *out)
{
    g_string_append_len(out, bytes, (gssize)size);
    return 0;
}

static void put_json(GString *out, const json_t *value)
{
    json_dump_callback(value, append_bytes, out,
                       JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
}

void json_rows_append(GString *out, const char *name, json_t *section)
{
    gboolean is_list = json_is_array(section);
    g_autoptr(GList) keys = NULL;
    for (void *at = json_object_iter(section); at; at = json_object_iter_next(section, at))
        keys = g_list_insert_sorted(keys, (void *)json_object_iter_key(at), (GCompareFunc)strcmp);
    size_t rows = is_list ? json_array_size(section) : json_object_size(section);
    g_string_append_printf(out, ",\n  \"%s\": %c", name, is_list ? '[' : '{');
    for (size_t i = 0; i < rows; i++) {
        const char *key = g_list_nth_data(keys, (guint)i);
        g_string_append(out, i ? ",\n    " : "\n    ");
        if (key) {
            json_auto_t *quoted = json_string(key);
            put_json(out, quoted);
            g_string_append(out, ": ");
        }
        put_json(out, key ? json_object_get(section, key) : json_array_get(section, i));
    }
    g_string_append_printf(out, "%s%c", rows ? "\n  " : "", is_list ? ']' : '}');
    json_decref(section);
}
