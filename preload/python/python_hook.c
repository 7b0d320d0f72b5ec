#include "python/python_hook.h"

#include "python/python_api.h"
#include "python/python_code.h"

enum {
    MAX_WRAPPERS = 8
};

static bool is_of_type(void *object, const char *name)
{
    return object && strcmp(python_type_name(object), name) == 0;
}

/* Returns a borrowed reference, so use it only for attributes that the object itself keeps
 * alive. */
static void *stored_attribute(void *object, void *name)
{
    void *value = name ? py.attribute(object, name) : NULL;
    if (value)
        py.release(value);
    else
        py.clear_error();
    return value;
}

static bool is_plain_callable(void *object)
{
    return python_is_exactly(object, py.function_type) ||
           python_is_exactly(object, py.method_type) || is_of_type(object, "functools.partial");
}

static bool is_module_dispatcher(void *object)
{
    return is_of_type(object, "BackwardHook");
}

/* The variable of a closure that passes the test, if there is just one. */
static void *only_captured(void *function, bool (*test)(void *))
{
    void *closure = py.function_closure(function);
    void *found = NULL;
    for (ssize_t i = 0; closure && i < py.tuple_size(closure); i++) {
        void *captured = python_through_cell(py.tuple_item(closure, i));
        if (captured == function || !test(captured))
            continue;
        if (found)
            return NULL;
        found = captured;
    }
    return found;
}

/* PyTorch calls a module's hooks from a node hook on the module's inputs, and its pre-hooks from
 * one on its outputs. Each of those is reported as the first user hook that it calls. */
static void *module_hook(void *function, void *dispatcher, enum hook_kind *kind)
{
    static void *_Atomic qualname, *_Atomic hooks, *_Atomic pre_hooks;
    void *name = stored_attribute(function, python_string(&qualname, "__qualname__"));
    const char *text = name ? py.utf8(name) : NULL;
    if (!text)
        py.clear_error();
    bool is_on_outputs = text && strstr(text, "output");
    void *list =
        stored_attribute(dispatcher, is_on_outputs ? python_string(&pre_hooks, "user_pre_hooks")
                                                   : python_string(&hooks, "user_hooks"));
    if (!python_is_exactly(list, py.list_type) || py.list_size(list) == 0)
        return NULL;
    *kind = is_on_outputs ? HOOK_MODULE_PRE : HOOK_MODULE;
    return py.list_item(list, 0);
}

static void *unwrap_function(void *function, enum hook_kind *kind)
{
    if (!py.function_closure(function))
        return NULL;
    void *dispatcher =
        *kind == HOOK_NODE_POST ? only_captured(function, is_module_dispatcher) : NULL;
    if (dispatcher)
        return module_hook(function, dispatcher, kind);
    /* A decorator that does not use functools.wraps. */
    bool is_wrapper = python_code_is_wrapper(py.layout, py.function_code(function));
    return is_wrapper ? only_captured(function, is_plain_callable) : NULL;
}

/* What `callable` wraps, or NULL. */
static void *unwrap(void *callable, enum hook_kind *kind)
{
    static void *_Atomic func, *_Atomic wrapped, *_Atomic call;
    if (python_is_exactly(callable, py.method_type))
        return py.method_function(callable);
    bool is_function = python_is_exactly(callable, py.function_type);
    if (!is_function && is_of_type(callable, "functools.partial"))
        return stored_attribute(callable, python_string(&func, "func"));
    void *inner = python_own_attribute(callable, python_string(&wrapped, "__wrapped__"));
    if (inner)
        return inner;
    if (is_function)
        return unwrap_function(callable, kind);
    if (python_string(&call, "__call__"))
        inner = py.type_attribute(python_type_of(py.layout, callable), call);
    return python_is_exactly(inner, py.function_type) ? inner : NULL;
}

struct python_hook python_hook_identify(void *callable, enum hook_kind kind)
{
    struct python_hook hook = {NULL, NULL, kind};
    void *outermost = callable;
    for (size_t depth = 0; callable && depth < MAX_WRAPPERS; depth++) {
        if (python_is_exactly(callable, py.function_type))
            hook.code = py.function_code(callable);
        callable = unwrap(callable, &hook.kind);
    }
    if (!hook.code)
        hook.type_name = python_type_name(outermost);
    return hook;
}
