/* The functions of CPython's C API that the recorder calls, found by name. Objects are opaque.
 *
 * Callers hold the GIL, or run before Python starts. */
#pragma once

#include <sys/types.h>

#include "python/python_runtime.h"

/* What a trace or profile function is told: PyTrace_CALL and so on. */
enum python_event {
    PYTHON_CALL = 0,
    PYTHON_LINE = 2,
    PYTHON_RETURN = 3,
    PYTHON_C_RETURN = 6,
};

struct python_method {
    const char *name;
    void *(*function)(void *self, void *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
};

typedef int python_audit_fn(const char *event, void *arguments, void *data);
typedef void *python_evaluate_fn(char *thread, void *frame, int is_throwing);
typedef int python_trace_fn(void *data, void *frame, int event, void *argument);
typedef int python_visit_fn(void *object, void *data);
typedef int python_traverse_fn(void *object, python_visit_fn *visit, void *data);

/* (our name, CPython's, result, parameters). All results that are objects are borrowed, except
 * those of `attribute`, `call`, `call_method`, `dict_copy`, `handled_exception`, `intern`,
 * `new_function`, `sequence_item` and `weak_reference`. */
#define PYTHON_FUNCTIONS(F)                                                              \
    F(add_audit_hook, PySys_AddAuditHook, int, python_audit_fn *, void *)                \
    F(as_long, PyLong_AsLong, long, void *)                                              \
    F(attribute, PyObject_GenericGetAttr, void *, void *, void *)                        \
    F(call, PyObject_CallNoArgs, void *, void *)                                         \
    F(call_method, PyObject_CallMethod, void *, void *, const char *, const char *, ...) \
    F(clear_error, PyErr_Clear, void, void)                                              \
    F(default_evaluator, _PyEval_EvalFrameDefault, void *, char *, void *, int)          \
    F(dict_address, _PyObject_GetDictPtr, void **, void *)                               \
    F(dict_copy, PyDict_Copy, void *, void *)                                            \
    F(dict_item, PyDict_GetItem, void *, void *, void *)                                 \
    F(dict_named_item, PyDict_GetItemString, void *, void *, const char *)               \
    F(dict_next, PyDict_Next, int, void *, ssize_t *, void **, void **)                  \
    F(dict_size, PyDict_Size, ssize_t, void *)                                           \
    F(evaluator, _PyInterpreterState_GetEvalFrameFunc, python_evaluate_fn *, void *)     \
    F(fetch_error, PyErr_Fetch, void, void **, void **, void **)                         \
    F(first_thread, PyInterpreterState_ThreadHead, char *, void *)                       \
    F(function_closure, PyFunction_GetClosure, void *, void *)                           \
    F(function_code, PyFunction_GetCode, const char *, void *)                           \
    F(globals, PyEval_GetGlobals, void *, void)                                          \
    F(give_back_gil, PyGILState_Release, void, int)                                      \
    F(handled_exception, PyErr_GetExcInfo, void, void **, void **, void **)              \
    F(holds_gil, PyGILState_Check, int, void)                                            \
    F(intern, PyUnicode_InternFromString, void *, const char *)                          \
    F(interpreter, PyInterpreterState_Get, void *, void)                                 \
    F(is_collected, PyObject_GC_IsTracked, int, void *)                                  \
    F(is_subtype, PyType_IsSubtype, int, void *, void *)                                 \
    F(list_append, PyList_Append, int, void *, void *)                                   \
    F(list_item, PyList_GetItem, void *, void *, ssize_t)                                \
    F(list_size, PyList_Size, ssize_t, void *)                                           \
    F(locals, PyEval_GetLocals, void *, void)                                            \
    F(method_function, PyMethod_Function, void *, void *)                                \
    F(modules, PyImport_GetModuleDict, void *, void)                                     \
    F(new_function, PyCFunction_NewEx, void *, struct python_method *, void *, void *)   \
    F(next_thread, PyThreadState_Next, char *, char *)                                   \
    F(release, Py_DecRef, void, void *)                                                  \
    F(restore_error, PyErr_Restore, void, void *, void *, void *)                        \
    F(retain, Py_IncRef, void, void *)                                                   \
    F(sequence_item, PySequence_GetItem, void *, void *, ssize_t)                        \
    F(set_profile, _PyEval_SetProfile, int, char *, python_trace_fn *, void *)           \
    F(set_trace, PyEval_SetTrace, void, python_trace_fn *, void *)                       \
    F(sys_attribute, PySys_GetObject, void *, const char *)                              \
    F(take_gil, PyGILState_Ensure, int, void)                                            \
    F(thread, PyThreadState_Get, char *, void)                                           \
    F(tuple_item, PyTuple_GetItem, void *, void *, ssize_t)                              \
    F(tuple_size, PyTuple_Size, ssize_t, void *)                                         \
    F(type_attribute, _PyType_Lookup, void *, void *, void *)                            \
    F(type_modified, PyType_Modified, void, void *)                                      \
    F(type_slot, PyType_GetSlot, void *, void *, int)                                    \
    F(utf8, PyUnicode_AsUTF8, const char *, void *)                                      \
    F(weak_reference, PyWeakref_NewRef, void *, void *, void *)

#define PYTHON_OBJECTS(O)             \
    O(none, _Py_NoneStruct)           \
    O(cell_type, PyCell_Type)         \
    O(dict_type, PyDict_Type)         \
    O(function_type, PyFunction_Type) \
    O(integer_type, PyLong_Type)      \
    O(list_type, PyList_Type)         \
    O(method_type, PyMethod_Type)     \
    O(string_type, PyUnicode_Type)    \
    O(tuple_type, PyTuple_Type)       \
    O(type_type, PyType_Type)

struct python_api {
    const struct python_layout *layout;
#define DECLARE_FUNCTION(name, symbol, result, ...) result (*name)(__VA_ARGS__); /* NOLINT */
#define DECLARE_OBJECT(name, symbol) void *name;                                 /* NOLINT */
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
    PYTHON_OBJECTS(DECLARE_OBJECT)
#undef DECLARE_FUNCTION
#undef DECLARE_OBJECT
};

/* Valid once python_api_bind has returned true. */
extern struct python_api py;

/* False if there is no Python, or it is not supported. It calls the loader: hold no lock. */
bool python_api_bind(void);

/* An interned string, made on first use and kept in `*cache`. NULL if memory ran out. */
void *python_string(void *_Atomic *cache, const char *text);

/* Looks in the object's own dictionary, and so runs none of the job's code. Borrowed, or NULL. */
void *python_own_attribute(void *object, void *name);

/* What a closure's cell holds, and any other object itself. Borrowed, or NULL. */
void *python_through_cell(void *object);

const char *python_type_name(void *object);

static inline bool python_is_exactly(const void *object, const void *type)
{
    return object && python_type_of(py.layout, object) == type;
}
