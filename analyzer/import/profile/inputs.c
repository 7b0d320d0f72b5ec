#include "import/profile/inputs.h"

#include <string.h>

#include "base/decimal.h"
#include "import/profile/names.h"

enum {
    MAX_INPUT_BYTES = 32 << 20, /* about 150,000 different calls */
    MAX_INPUTS = 64,
};

#define LARGEST_INTEGER 0x1p53

/* The lists are kept as one JSON array, in this order. */
static const enum text_field lists[] = {TEXT_INPUT_SIZES, TEXT_INPUT_STRIDES, TEXT_INPUT_TYPES,
                                        TEXT_INPUT_VALUES};

guint32 inputs_keep(Profile *profile, const struct raw_event *event)
{
    if (!g_str_has_prefix(event->texts[TEXT_INPUT_SIZES], "[["))
        return 0;
    char text[G_N_ELEMENTS(lists) * TRACE_MAX_STRING + sizeof "]"], *end = text;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        const char *list = event->texts[lists[i]];
        *end++ = i == 0 ? '[' : ',';
        end = stpcpy(end, list[0] ? list : "[]");
    }
    end = stpcpy(end, "]");
    guint32 number = GPOINTER_TO_UINT(g_hash_table_lookup(profile->input_numbers, text));
    if (number || profile->input_bytes > MAX_INPUT_BYTES)
        return number;
    char *copy = g_strdup(text);
    profile->input_bytes += (gsize)(end - text);
    profile->has_shapes |= strpbrk(event->texts[TEXT_INPUT_SIZES], G_CSET_DIGITS) != NULL;
    g_ptr_array_add(profile->inputs, copy);
    g_hash_table_insert(profile->input_numbers, copy, GUINT_TO_POINTER(profile->inputs->len));
    return profile->inputs->len;
}

gboolean inputs_first_size(const struct raw_event *event, guint64 *bytes)
{
    const char *types = event->texts[TEXT_INPUT_TYPES], *sizes = event->texts[TEXT_INPUT_SIZES];
    guint size = g_str_has_prefix(types, "[\"") ? name_element_size(types + strlen("[\"")) : 0;
    double values = 1;
    for (const char *at = g_str_has_prefix(sizes, "[[") ? sizes + 1 : "]";
         *at == '[' || *at == ',';) {
        size_t length = strcspn(++at, "[],");
        if (length > 0)
            values = CLAMP(values * (double)decimal_scaled(at, length, 0), 0, LARGEST_AMOUNT);
        at += length;
    }
    *bytes = (guint64)values * size;
    return size > 0;
}

static json_t *new_integer(double number)
{
    return json_integer((json_int_t)CLAMP(number, -LARGEST_INTEGER, LARGEST_INTEGER));
}

static json_t *new_integers(const json_t *numbers)
{
    json_t *integers = json_array();
    for (size_t i = 0; i < json_array_size(numbers); i++)
        json_array_append_new(integers, new_integer(json_number_value(json_array_get(numbers, i))));
    return integers;
}

static json_t *new_tensor(enum dtype type, const json_t *sizes, const json_t *strides)
{
    json_t *tensor = json_pack("{si so}", "t", type, "n", new_integers(sizes));
    if (json_is_array(strides) && json_array_size(strides) == json_array_size(sizes))
        json_object_set_new(tensor, "s", new_integers(strides));
    return tensor;
}

static json_t *new_long_list(enum dtype type, const json_t *shapes)
{
    double total = 0;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        const json_t *sizes = json_array_get(shapes, i);
        double values = 1;
        for (size_t each = 0; each < json_array_size(sizes); each++) {
            double size = CLAMP(json_number_value(json_array_get(sizes, each)), 0, LARGEST_INTEGER);
            values = MIN(values * size, LARGEST_INTEGER);
        }
        total += values;
    }
    return json_pack("{si s[o] si}", "t", type, "n", new_integer(total), "count",
                     (int)json_array_size(shapes));
}

static json_t *new_tensor_list(enum dtype type, const json_t *shapes, const json_t *strides)
{
    if (json_array_size(shapes) > TRACE_LONGEST_TENSOR_LIST)
        return new_long_list(type, shapes);
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(shapes); i++)
        json_array_append_new(
            list, new_tensor(type, json_array_get(shapes, i), json_array_get(strides, i)));
    return list;
}

/* From "True", "3", "0." or "-inf". Any other text may be the user's, and is left out. */
static json_t *new_scalar(const char *text)
{
    if (g_str_equal(text, "True") || g_str_equal(text, "False"))
        return json_integer(text[0] == 'T');
    if (g_str_equal(text, "inf") || g_str_equal(text, "-inf") || g_str_equal(text, "nan"))
        return json_string(text);
    char *end;
    double number = g_ascii_strtod(text, &end);
    json_t *value = NULL;
    if (text[0] && !*end)
        value = strspn(text, "-" G_CSET_DIGITS) == strlen(text) ? new_integer(number)
                                                                : json_real(number);
    return value ? value : json_null();
}

/* A list is one text too: "[1, 1]". */
static json_t *new_concrete(const char *text)
{
    if (text[0] != '[' || !g_str_has_suffix(text, "]"))
        return new_scalar(text);
    g_autofree char *inside = g_strndup(text + 1, strlen(text) - strlen("[]"));
    g_auto(GStrv) items = g_strsplit(inside, ",", 0);
    if (g_strv_length(items) > TRACE_LONGEST_LIST)
        return json_null();
    json_t *list = json_array();
    for (char **item = items; *item; item++)
        json_array_append_new(list, new_scalar(g_strstrip(*item)));
    return list;
}

static const json_t *entry(const json_t *all, enum text_field list, size_t index)
{
    size_t place = 0;
    while (lists[place] != list)
        place++;
    return json_array_get(json_array_get(all, place), index);
}

static const char *text_entry(const json_t *all, enum text_field list, size_t index)
{
    const char *text = json_string_value(entry(all, list, index));
    return text ? text : "";
}

/* A tensor with no dimensions differs from a number only by its type, which is then C++'s name for
 * it: "double", where a number has "Double" or "Scalar". */
static json_t *new_value(const json_t *all, size_t index, enum dtype likely_type)
{
    const json_t *sizes = entry(all, TEXT_INPUT_SIZES, index);
    const json_t *strides = entry(all, TEXT_INPUT_STRIDES, index);
    const char *type_name = text_entry(all, TEXT_INPUT_TYPES, index);
    enum dtype type = name_tensor_type(type_name);
    if (json_is_array(json_array_get(sizes, 0)))
        return new_tensor_list(likely_type, sizes, strides);
    if (json_array_size(sizes) > 0)
        return new_tensor(type_name[0] ? type : likely_type, sizes, strides);
    if (type == DTYPE_UNKNOWN)
        return new_concrete(text_entry(all, TEXT_INPUT_VALUES, index));
    json_t *tensor = new_tensor(type, sizes, strides);
    /* These are the types in which PyTorch wraps a Python number. */
    if (index > 0 && (type == DTYPE_FLOAT64 || type == DTYPE_INT64))
        json_object_set_new(tensor, "host", json_integer(1));
    return tensor;
}

json_t *inputs_to_values(const Profile *profile, guint32 number, enum dtype likely_type)
{
    json_auto_t *all =
        json_loads(profile->inputs->pdata[number - 1], JSON_DECODE_INT_AS_REAL, NULL);
    json_t *values = json_array();
    for (size_t i = 0; i < MAX_INPUTS && entry(all, TEXT_INPUT_SIZES, i); i++)
        json_array_append_new(values, new_value(all, i, likely_type));
    return values;
}
