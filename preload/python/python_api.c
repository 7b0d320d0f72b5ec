#include "python/python_api.h"

#include <dlfcn.h>
#include <stdatomic.h>

struct python_api py;

static void *find(const char *symbol, bool *all_found)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);
    *all_found = *all_found && found;
    return found;
}

bool python_api_bind(void)
{
    static atomic_bool is_bound;
    if (is_bound)
        return true;
    python_runtime_discover();
    if (!python_runtime())
        return false;
    bool all_found = true;
    py.layout = python_runtime()->layout;
#define BIND_FUNCTION(name, symbol, ...) py.name = find(#symbol, &all_found);
#define BIND_OBJECT(name, symbol) py.name = find(#symbol, &all_found);
    PYTHON_FUNCTIONS(BIND_FUNCTION)
    PYTHON_OBJECTS(BIND_OBJECT)
    is_bound = all_found;
    return all_found;
}

void *python_string(void *_Atomic *cache, const char *text)
{
    void *string = atomic_load(cache);
    if (string)
        return string;
    string = py.intern(text);
    if (!string)
        py.clear_error();
    atomic_store(cache, string);
    return string;
}

void *python_own_attribute(void *object, void *name)
{
    void **dict = name ? py.dict_address(object) : NULL;
    return dict && *dict ? py.dict_item(*dict, name) : NULL;
}

void *python_through_cell(void *object)
{
    if (!python_is_exactly(object, py.cell_type))
        return object;
    return (void *)pointer_at(object, py.layout->object_size);
}

const char *python_type_name(void *object)
{
    return pointer_at(python_type_of(py.layout, object), py.layout->object_size + sizeof(size_t));
}
