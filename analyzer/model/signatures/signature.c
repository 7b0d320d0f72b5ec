#include "model/signatures/signature.h"

#include <jansson.h>
#include <string.h>

#include "base/text.h"
#include "model/signatures/demands.h"

#define ATEN_PREFIX "aten::"
#define LARGEST_STRIDE ((gint64)1 << 53)

static gint64 bounded(const json_t *number, gint64 least, gint64 most)
{
    return CLAMP(json_integer_value(number), least, most);
}

static struct tensor read_tensor(const json_t *object)
{
    const json_t *sizes = json_object_get(object, "n"), *strides = json_object_get(object, "s");
    size_t dimensions = json_array_size(sizes);
    gboolean fits = dimensions <= MAX_DIMENSIONS;
    struct tensor tensor = {
        .type = (enum dtype)bounded(json_object_get(object, "t"), 0, G_MAXUINT8),
        .dimensions = fits ? (guint)dimensions : 1,
        .has_strides = fits && strides && json_array_size(strides) == dimensions,
        .is_on_host = json_object_get(object, "host") != NULL,
        .count = (guint)bounded(json_object_get(object, "count"), 1, G_MAXINT),
        .values = 1};
    for (size_t i = 0; i < dimensions; i++) {
        double size = (double)bounded(json_array_get(sizes, i), 0, LARGEST_STRIDE);
        tensor.values = MIN(tensor.values * size, (double)LARGEST_STRIDE);
        tensor.sizes[fits ? i : 0] = (gint64)MIN(fits ? size : tensor.values, G_MAXINT);
        if (tensor.has_strides)
            tensor.strides[i] = bounded(json_array_get(strides, i), 0, LARGEST_STRIDE);
    }
    return tensor;
}

static struct argument read_value(struct signature *signature, const json_t *value)
{
    struct argument argument = {.first_tensor = signature->tensors->len};
    if (json_is_number(value))
        return (struct argument){ARGUMENT_NUMBER, .number = json_number_value(value)};
    if (json_is_string(value))
        return (struct argument){ARGUMENT_TEXT,
                                 .text = text_intern("%s", json_string_value(value))};
    if (json_is_object(value)) {
        g_array_append_vals(signature->tensors, (struct tensor[]){read_tensor(value)}, 1);
        argument.kind = json_object_get(value, "count") ? ARGUMENT_TENSORS : ARGUMENT_TENSOR;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *each = json_array_get(value, i);
        if (json_is_object(each)) {
            g_array_append_vals(signature->tensors, (struct tensor[]){read_tensor(each)}, 1);
            argument.kind = ARGUMENT_TENSORS;
        } else if (i < MAX_DIMENSIONS) {
            argument.numbers[i] = bounded(each, -G_MAXINT, G_MAXINT);
        }
    }
    argument.length = signature->tensors->len - argument.first_tensor;
    if (json_is_array(value) && argument.kind == ARGUMENT_NONE) {
        argument.kind = ARGUMENT_NUMBERS;
        argument.length = (guint)MIN(json_array_size(value), MAX_DIMENSIONS);
    }
    return argument;
}

struct signature *signature_new(const struct trace_signature *raw)
{
    struct signature *signature = g_new0(struct signature, 1);
    gboolean is_aten = g_str_has_prefix(raw->name, ATEN_PREFIX);
    signature->name = text_intern("%s", raw->name + (is_aten ? strlen(ATEN_PREFIX) : 0));
    int length = (int)strlen(signature->name) - g_str_has_suffix(signature->name, "_");
    signature->plain_name = text_intern("%.*s", length, signature->name);
    signature->is_aten = is_aten;
    signature->overload = text_intern("%s", raw->overload);
    signature->is_compiled = g_str_equal(raw->overload, OVERLOAD_COMPILED);
    signature->arguments = g_array_new(FALSE, FALSE, sizeof(struct argument));
    signature->tensors = g_array_new(FALSE, FALSE, sizeof(struct tensor));
    json_auto_t *json = json_loads(raw->json, 0, NULL);
    const json_t *arguments = json_array_get(json, 0), *results = json_array_get(json, 1);
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        struct argument argument = read_value(signature, json_array_get(arguments, i));
        g_array_append_val(signature->arguments, argument);
    }
    signature->first_result = signature->tensors->len;
    for (size_t i = 0; i < json_array_size(results); i++)
        read_value(signature, json_array_get(results, i));
    signature_find_demands(signature);
    return signature;
}

void signature_free(struct signature *signature)
{
    if (!signature)
        return;
    g_array_unref(signature->arguments);
    g_array_unref(signature->tensors);
    g_free(signature);
}

const struct argument *signature_argument(const struct signature *signature, guint index)
{
    static const struct argument none;
    return index < signature->arguments->len
               ? &g_array_index(signature->arguments, struct argument, index)
               : &none;
}

const struct tensor *signature_input(const struct signature *signature, guint index)
{
    const struct argument *argument = signature_argument(signature, index);
    return argument->kind == ARGUMENT_TENSOR ? signature_tensor(signature, argument->first_tensor)
                                             : NULL;
}

const struct tensor *signature_result(const struct signature *signature)
{
    return signature->first_result < signature->tensors->len
               ? signature_tensor(signature, signature->first_result)
               : NULL;
}

gint64 tensor_size(const struct tensor *tensor, int dimension)
{
    int index = dimension < 0 ? (int)tensor->dimensions + dimension : dimension;
    return index >= 0 && index < (int)tensor->dimensions ? tensor->sizes[index] : 1;
}

double tensor_bytes(const struct tensor *tensor)
{
    double values = tensor->values;
    for (guint i = 0; tensor->has_strides && i < tensor->dimensions; i++)
        if (tensor->strides[i] == 0 && tensor->sizes[i] > 0)
            values /= (double)tensor->sizes[i];
    return values * dtype_size(tensor->type);
}

guint dtype_size(enum dtype type)
{
    switch (type) {
    case DTYPE_INT16:
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16:
        return 2;
    case DTYPE_INT32:
    case DTYPE_FLOAT32:
    case DTYPE_COMPLEX32:
        return 4;
    case DTYPE_INT64:
    case DTYPE_FLOAT64:
    case DTYPE_COMPLEX64:
        return 8;
    case DTYPE_COMPLEX128:
        return 16;
    default:
        return 1;
    }
}

const char *dtype_name(enum dtype type)
{
    static const char *const names[] = {[DTYPE_FLOAT16] = "float16",
                                        [DTYPE_FLOAT32] = "float32",
                                        [DTYPE_FLOAT64] = "float64",
                                        [DTYPE_BFLOAT16] = "bfloat16"};
    return type < G_N_ELEMENTS(names) && names[type] ? names[type] : "of another type";
}

gboolean dtype_is_float(enum dtype type)
{
    return type == DTYPE_FLOAT16 || type == DTYPE_BFLOAT16 || type == DTYPE_FLOAT32 ||
           type == DTYPE_FLOAT64;
}

const char *arithmetic_name(enum arithmetic arithmetic)
{
    static const char *const names[ARITHMETIC_COUNT] = {
        [ARITHMETIC_UNKNOWN] = "unknown", [ARITHMETIC_FLOAT64] = "float64",
        [ARITHMETIC_FLOAT32] = "float32", [ARITHMETIC_TF32] = "TF32",
        [ARITHMETIC_FLOAT16] = "float16", [ARITHMETIC_BFLOAT16] = "bfloat16",
        [ARITHMETIC_NARROW] = "8-bit",
    };
    return names[arithmetic];
}
