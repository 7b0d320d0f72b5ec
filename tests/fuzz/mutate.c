/* Mutations of bytes, of words and of JSON. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

guint pick(GRand *random, gsize count)
{
    return count ? (guint)g_rand_int_range(random, 0, (gint32)count) : 0;
}

guint64 pick_number(GRand *random)
{
    static const guint edges[] = {7, 8, 15, 16, 20, 31, 32, 53, 63};
    switch (pick(random, 4)) {
    case 0:
        return ((guint64)1 << edges[pick(random, G_N_ELEMENTS(edges))]) - pick(random, 2);
    case 1:
        return G_MAXUINT64 - pick(random, 2);
    default:
        return pick(random, pick(random, 2) ? 4 : 40);
    }
}

const char *pick_text(GRand *random)
{
    static const char *const texts[] = {
        "",           " ",        "\n",        "\033[2J",  "\xff",   "\xe2\x80",
        "\xc3\xa9",   "%s%n",     "</script>", "]]>",      "\"\\",   "`|*",
        "::error::",  "/",        "../a.py",   "<string>", "a::b<c", "operator()",
        "at::_ops::", "<lambda>", "+0x",       ".",        ":",      "__version__",
        "1e308",      "-1",       "nan",       "#",        "*",      "\xef\xbf\xbe",
    };
    return texts[pick(random, G_N_ELEMENTS(texts))];
}

void replace_range(GByteArray *input, guint start, guint length, const void *bytes, gsize size)
{
    guint tail = input->len - start - length;
    g_autofree guint8 *rest = tail ? g_memdup2(input->data + start + length, tail) : NULL;
    g_autofree guint8 *copy = g_memdup2(bytes, size); /* they may be the input's own */
    g_byte_array_set_size(input, start);
    g_byte_array_append(g_byte_array_append(input, copy, (guint)size), rest, tail);
}

void mutate_bytes(GByteArray *input, GRand *random)
{
    guint start = pick(random, input->len), left = input->len - start;
    guint64 number = pick_number(random);
    guint width = 1U << pick(random, 4), length = pick(random, MIN(left, 64));
    if (pick(random, 4) && width <= left)
        memcpy(input->data + (start & ~(width - 1)), &number, width);
    else if (left > 0)
        replace_range(input, start, pick(random, 2) * length, input->data + pick(random, start),
                      pick(random, length));
}

/* The run of bytes around a random place that holds none of `ends`. */
static guint pick_run(const GByteArray *input, GRand *random, const char *ends, guint *length)
{
    guint start = pick(random, input->len), end = start;
    while (start > 0 && !strchr(ends, input->data[start - 1]))
        start--;
    while (end < input->len && !strchr(ends, input->data[end]))
        end++;
    *length = end - start;
    return start;
}

void mutate_words(GByteArray *input, GRand *random)
{
    const char *ends = pick(random, 3) ? " \t\n,;" : "\n";
    guint length, other_length;
    guint start = pick_run(input, random, ends, &length);
    guint other = pick_run(input, random, ends, &other_length);
    const char *text = pick_text(random);
    if (pick(random, 4) == 0 || input->len == 0)
        replace_range(input, start, pick(random, 2) * length, text, strlen(text));
    else if (pick(random, 3) == 0 && other + other_length < input->len)
        replace_range(input, start, 0, input->data + other, other_length + 1);
    else
        replace_range(input, start, length, input->data + other, other_length);
}

/* NULL for text that JSON cannot hold. */
static json_t *pick_value(const json_t *old, GRand *random)
{
    static const double reals[] = {0.5, 1e-320, 1e19, 1e308, -0.0, -1e308};
    switch (pick(random, 4) ? json_typeof(old) : pick(random, JSON_NULL)) {
    case JSON_STRING:
        return json_string(pick_text(random));
    case JSON_INTEGER:
        return json_integer((json_int_t)pick_number(random));
    case JSON_REAL:
        return json_real(reals[pick(random, G_N_ELEMENTS(reals))]);
    case JSON_ARRAY:
        return json_pack("[iiI]", 0, pick(random, 4), (json_int_t)pick_number(random));
    default:
        return pick(random, 2) ? json_object() : json_null();
    }
}

static json_t *pick_member(json_t *parent, GRand *random, guint *index, const char **key)
{
    *index = pick(random, json_array_size(parent) + json_object_size(parent));
    void *at = json_object_iter(parent);
    for (guint i = 0; at && i < *index; i++)
        at = json_object_iter_next(parent, at);
    *key = json_object_iter_key(at);
    return at ? json_object_iter_value(at) : json_array_get(parent, *index);
}

static void change_member(json_t *parent, GRand *random)
{
    guint index;
    const char *key;
    json_t *member = pick_member(parent, random, &index, &key);
    while (json_array_size(member) + json_object_size(member) > 0 && pick(random, 8)) {
        parent = member;
        member = pick_member(parent, random, &index, &key);
    }
    if (!member)
        return;
    if (pick(random, 6) == 0)
        key ? json_object_del(parent, key) : json_array_remove(parent, index);
    else if (!key && pick(random, 2))
        json_array_append_new(parent, json_deep_copy(member));
    else if (key)
        json_object_set_new(parent, key, pick_value(member, random));
    else
        json_array_set_new(parent, index, pick_value(member, random));
}

void mutate_json(GByteArray *input, GRand *random)
{
    json_auto_t *root = json_loadb((const char *)input->data, input->len, 0, NULL);
    if (!root) {
        mutate_words(input, random);
        return;
    }
    change_member(root, random);
    char *text = json_dumps(root, JSON_COMPACT);
    replace_range(input, 0, input->len, text, strlen(text));
    free(text);
}
