#include "python/python_parameters.h"

#include "python/python_api.h"
#include "python/python_code.h"

enum {
    /* A module keeps its parameters in a dictionary, which is in the module's own. */
    MAX_DEPTH = 3,
    MAX_REFERENCES = 96,
    MAX_MODULES = 32, /* that are searched for a first parameter */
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

static void *tensor_type, *parameter_type, *module_type;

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

static bool find_types(void)
{
    if (!tensor_type)
        tensor_type = loaded_class("torch", "Tensor");
    if (!parameter_type)
        parameter_type = loaded_class("torch.nn.parameter", "Parameter");
    if (!module_type)
        module_type = loaded_class("torch.nn.modules.module", "Module");
    return tensor_type && parameter_type;
}

const void *python_parameter_in(void *object)
{
    struct search search = {0};
    if (find_types())
        visit(object, &search);
    return search.found;
}

static bool is_instance(void *object, void *type)
{
    return type && py.is_subtype(python_type_of(py.layout, object), type);
}

/* The next value that is not None, or NULL. `dict` may be NULL, or any object. */
static void *next_member(void *dict, ssize_t *position)
{
    void *value;
    while (dict && py.dict_next(dict, position, NULL, &value))
        if (value != py.none)
            return value;
    return NULL;
}

static const void *first_parameter(void *module)
{
    static void *_Atomic parameters, *_Atomic modules;
    struct level {
        void *children;
        ssize_t position;
    } path[MAX_MODULES];
    size_t depth = 0;
    for (size_t searched = 0; module && searched < MAX_MODULES; searched++) {
        void *own = python_own_attribute(module, python_string(&parameters, "_parameters"));
        void *found = next_member(own, &(ssize_t){0});
        if (found)
            return found;
        path[depth++] =
            (struct level){python_own_attribute(module, python_string(&modules, "_modules")), 0};
        while (depth > 0 &&
               !(module = next_member(path[depth - 1].children, &path[depth - 1].position)))
            depth--;
    }
    return NULL;
}

/* The keys of a state_dict stand for parameters, though its values are only tensors. */
static struct python_part part_of_string(const char *string)
{
    bool names_parameter = python_string_ends_with(py.layout, string, ".weight") ||
                           python_string_ends_with(py.layout, string, ".bias");
    return (struct python_part){PART_OBJECT, NULL,
                                names_parameter ? python_string_hash(py.layout, string) : 0};
}

struct python_part python_part_of(void *object)
{
    if (python_is_exactly(object, py.string_type))
        return part_of_string(object);
    if (!object || !find_types())
        return (struct python_part){.kind = PART_NONE};
    bool is_of_class = flags_of(object) & IS_CLASS;
    if (is_of_class && is_instance(object, module_type))
        return (struct python_part){PART_MODULE, object, (uintptr_t)first_parameter(object)};
    const void *parameter = python_parameter_in(object);
    if (parameter)
        return (struct python_part){PART_PARAMETER, parameter, (uintptr_t)parameter};
    if (is_of_class && is_instance(object, tensor_type))
        return (struct python_part){.kind = PART_TENSOR};
    bool is_object = is_of_class || python_is_exactly(object, py.dict_type);
    return (struct python_part){.kind = is_object ? PART_OBJECT : PART_NONE};
}
