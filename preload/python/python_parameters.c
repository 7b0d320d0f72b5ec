#include "python/python_parameters.h"

#include "python/python_api.h"

enum {
    /* A module keeps its parameters in a dictionary, which is in the module's own. */
    MAX_DEPTH = 3,
    MAX_REFERENCES = 96,
    /* Offsets in a type, after the object header. */
    TYPE_FLAGS = 152,
    TYPE_TRAVERSE = 168,
};

/* Bits of tp_flags: a heap type, as a class statement makes; a subclass of list, tuple or dict; a
 * subclass of type. */
#define IS_CLASS (1UL << 9)
#define IS_CONTAINER (1UL << 25 | 1UL << 26 | 1UL << 29)
#define IS_METATYPE (1UL << 31)

struct search {
    const void *found;
    unsigned depth;
    unsigned references;
};

static void *tensor_type, *parameter_type;

static void *loaded_class(const char *module_name, const char *name)
{
    void *module = py.dict_named_item(py.modules(), module_name);
    void **dict = module ? py.dict_address(module) : NULL;
    void *found = dict && *dict ? py.dict_named_item(*dict, name) : NULL;
    py.retain(found);
    return found;
}

static unsigned long flags_of(const void *object)
{
    return size_at(python_type_of(py.layout, object), py.layout->object_size + (size_t)TYPE_FLAGS);
}

/* A tensor subclass that is made a parameter keeps its own type, and is only marked. */
static bool is_parameter(void *tensor)
{
    static void *_Atomic mark;
    return py.is_subtype(python_type_of(py.layout, tensor), parameter_type) ||
           python_own_attribute(tensor, python_string(&mark, "_is_param"));
}

static bool may_hold_parameters(void *object, unsigned depth)
{
    unsigned long flags = flags_of(object);
    bool is_holder = flags & IS_CONTAINER || (depth == 0 && flags & IS_CLASS) ||
                     (depth == 0 && strcmp(python_type_name(object), "types.SimpleNamespace") == 0);
    /* With no GIL, another thread may be changing it. */
    return is_holder && !(flags & IS_METATYPE) && depth < MAX_DEPTH && !py.layout->free_threaded &&
           py.is_collected(object);
}

/* tp_traverse lists what an object refers to, whatever its layout, and runs no Python code. */
static int visit(void *object, void *data)
{
    struct search *search = data;
    char *type = python_type_of(py.layout, object);
    if (flags_of(object) & IS_CLASS && py.is_subtype(type, tensor_type)) {
        search->found = is_parameter(object) ? object : NULL;
    } else if (may_hold_parameters(object, search->depth)) {
        python_traverse_fn *traverse =
            (python_traverse_fn *)pointer_at(type, py.layout->object_size + (size_t)TYPE_TRAVERSE);
        search->depth++;
        if (traverse)
            traverse(object, visit, search);
        search->depth--;
    }
    return search->found || ++search->references >= MAX_REFERENCES;
}

const void *python_parameter_in(void *object)
{
    if (!tensor_type)
        tensor_type = loaded_class("torch", "Tensor");
    if (!parameter_type)
        parameter_type = loaded_class("torch.nn.parameter", "Parameter");
    struct search search = {0};
    if (tensor_type && parameter_type)
        visit(object, &search);
    return search.found;
}
