#include "python/python_values.h"

#include "python/python_api.h"

static bool is_instance(void *object, void *type)
{
    return object && py.is_subtype(python_type_of(py.layout, object), type);
}

void *python_item(void *dict, const char *key)
{
    return is_instance(dict, py.dict_type) ? py.dict_named_item(dict, key) : NULL;
}

void *python_field(void *object, const char *name)
{
    void **dict = object ? py.dict_address(object) : NULL;
    return dict ? python_item(*dict, name) : NULL;
}

void *python_global(const char *module, const char *name)
{
    return python_field(python_item(py.modules(), module), name);
}

ssize_t python_list_length(void *list)
{
    return is_instance(list, py.list_type) ? py.list_size(list) : 0;
}

ssize_t python_tuple_length(void *tuple)
{
    return is_instance(tuple, py.tuple_type) ? py.tuple_size(tuple) : 0;
}

const char *python_text(void *string)
{
    const char *text = python_is_exactly(string, py.string_type) ? py.utf8(string) : NULL;
    py.clear_error();
    return text ? text : "";
}

uint32_t python_number(void *integer)
{
    long number = python_is_exactly(integer, py.integer_type) ? py.as_long(integer) : 0;
    py.clear_error();
    return number > 0 ? (uint32_t)number : 0;
}
