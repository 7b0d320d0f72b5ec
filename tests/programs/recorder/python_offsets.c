/* Compiled against one CPython's own headers. Prints each fact that the recorder assumes about it:
 * the name, the headers' value, and the recorder's if that is in a header of ours. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "python/python_api.h"
#include "python/python_objects.h"

#ifdef Py_GIL_DISABLED
#define FREE_THREADED true
#else
#define FREE_THREADED false
#endif

#define SAME(ours, theirs) printf("%s: %lld %lld\n", #ours, (long long)(theirs), (long long)(ours))
#define AT(ours, type, member) SAME(ours, offsetof(type, member))
#define CONSTANT(name, theirs) printf("%s: %lld\n", #name, (long long)(theirs))

static const struct python_layout *layout;

static void print_thread(void)
{
    AT(layout->thread_trace, PyThreadState, c_tracefunc);
    AT(layout->thread_trace - sizeof(void *), PyThreadState, c_profilefunc);
#if PY_MINOR_VERSION <= 12
    AT(layout->thread_cframe, PyThreadState, cframe);
#else
    SAME(layout->thread_cframe, 0);
#endif
#if PY_MINOR_VERSION == 10
    AT(layout->cframe_previous, CFrame, previous);
    AT(layout->top_frame, PyThreadState, frame);
#elif PY_MINOR_VERSION == 11
    AT(layout->cframe_previous, _PyCFrame, previous);
    AT(layout->top_frame, _PyCFrame, current_frame);
#elif PY_MINOR_VERSION == 12
    AT(layout->top_frame, _PyCFrame, current_frame);
#else
    AT(layout->top_frame, PyThreadState, current_frame);
#endif
}

static void print_frame(void)
{
#if PY_MINOR_VERSION == 10
    AT(layout->frame_previous, PyFrameObject, f_back);
    AT(layout->frame_code, PyFrameObject, f_code);
    AT(layout->frame_position, PyFrameObject, f_lasti);
    AT(layout->frame_locals, PyFrameObject, f_localsplus);
#else
    AT(layout->object_size + sizeof(void *), PyFrameObject, f_frame);
    AT(layout->frame_previous, _PyInterpreterFrame, previous);
    AT(layout->frame_owner, _PyInterpreterFrame, owner);
    AT(layout->frame_locals, _PyInterpreterFrame, localsplus);
    CONSTANT(OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    AT(layout->frame_code, _PyInterpreterFrame, f_code);
    AT(layout->frame_position, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    AT(layout->frame_code, _PyInterpreterFrame, f_executable);
    AT(layout->frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    AT(layout->frame_is_entry, _PyInterpreterFrame, is_entry);
#else
    SAME(layout->frame_is_entry, 0);
#endif
#if PY_MINOR_VERSION == 12 || PY_MINOR_VERSION == 13
    CONSTANT(FIRST_SHIM_OWNER, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION >= 14
    CONSTANT(FIRST_SHIM_OWNER, FRAME_OWNED_BY_INTERPRETER);
    CONSTANT(REFERENCE_TAG_BITS, Py_INT_TAG);
#endif
}

static void print_code(void)
{
    AT(layout->code_file, PyCodeObject, co_filename);
    AT(layout->code_first_line, PyCodeObject, co_firstlineno);
    AT(layout->code_line_table, PyCodeObject, co_linetable);
    AT(layout->code_flags, PyCodeObject, co_flags);
#if PY_MINOR_VERSION == 10
    AT(layout->code_name, PyCodeObject, co_name);
    AT(layout->code_local_count, PyCodeObject, co_nlocals);
    AT(layout->code_local_names, PyCodeObject, co_varnames);
    AT(layout->code_bytes, PyCodeObject, co_code);
    SAME(layout->code_bytecode, 0);
#else
    SAME(layout->code_bytes, 0);
    AT(layout->code_name, PyCodeObject, co_qualname);
    AT(layout->code_local_count, PyCodeObject, co_nlocalsplus);
    AT(layout->code_local_names, PyCodeObject, co_localsplusnames);
    AT(layout->code_bytecode, PyCodeObject, co_code_adaptive);
    AT(layout->code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if PY_MINOR_VERSION >= 14 && FREE_THREADED
    AT(layout->frame_bytecode_index, _PyInterpreterFrame, tlbc_index);
    AT(layout->code_bytecode_copies, PyCodeObject, co_tlbc);
    AT(sizeof(size_t), _PyCodeArray, entries);
#else
    SAME(layout->frame_bytecode_index, 0);
#endif
}

static void print_opcodes(void)
{
    SAME(layout->for_iter, FOR_ITER);
#if PY_MINOR_VERSION >= 12
    SAME(layout->for_iter_generator, FOR_ITER_GEN);
    SAME(layout->for_iter_instrumented, INSTRUMENTED_FOR_ITER);
#endif
#if PY_MINOR_VERSION == 11
    SAME(layout->call_builtin_fast, PRECALL_NO_KW_BUILTIN_FAST);
#elif PY_MINOR_VERSION == 12
    SAME(layout->call_builtin_fast, CALL_NO_KW_BUILTIN_FAST);
#elif PY_MINOR_VERSION >= 13
    SAME(layout->call_builtin_fast, CALL_BUILTIN_FAST);
#endif
}

/* Bit fields have no offsetof. */
static uint32_t state_of(unsigned kind, unsigned compact, unsigned ascii)
{
    PyASCIIObject string = {.state = {.kind = kind, .compact = compact, .ascii = ascii}};
    return (uint32_t)int_at((const char *)&string.state, 0);
}

static void print_strings(void)
{
    AT(layout->object_size + 0, PyASCIIObject, length);
    AT(layout->object_size + 16, PyASCIIObject, state);
    SAME(7U << layout->unicode_kind_shift, state_of(7, 0, 0));
    SAME(8U << layout->unicode_kind_shift, state_of(0, 1, 0));
    SAME(16U << layout->unicode_kind_shift, state_of(0, 0, 1));
    SAME(layout->ascii_data, sizeof(PyASCIIObject));
    SAME(layout->unicode_data, sizeof(PyCompactUnicodeObject));
    AT(layout->unicode_data, PyUnicodeObject, data);
    AT(layout->object_size, PyVarObject, ob_size);
    AT(layout->object_size + 16, PyBytesObject, ob_sval);
}

static void print_objects(void)
{
    SAME(layout->object_size, sizeof(PyObject));
    AT(layout->object_size - sizeof(void *), PyObject, ob_type);
    AT(layout->object_size, PyCellObject, ob_ref);
    AT(layout->tuple_items, PyTupleObject, ob_item);
    AT(layout->object_size + TYPE_NAME, PyTypeObject, tp_name);
    AT(layout->object_size + TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AT(layout->object_size + TYPE_BASE, PyTypeObject, tp_base);
    CONSTANT(TYPE_FLAGS, offsetof(PyTypeObject, tp_flags) - sizeof(PyObject));
    CONSTANT(TYPE_TRAVERSE, offsetof(PyTypeObject, tp_traverse) - sizeof(PyObject));
    CONSTANT(IS_CLASS, Py_TPFLAGS_HEAPTYPE);
    CONSTANT(IS_METATYPE, Py_TPFLAGS_TYPE_SUBCLASS);
    CONSTANT(IS_CONTAINER,
             Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS | Py_TPFLAGS_DICT_SUBCLASS);
}

static void print_calls(void)
{
    AT(offsetof(struct python_method, function), PyMethodDef, ml_meth);
    AT(offsetof(struct python_method, flags), PyMethodDef, ml_flags);
    SAME(sizeof(struct python_method), sizeof(PyMethodDef));
    SAME(PYTHON_CALL, PyTrace_CALL);
    SAME(PYTHON_LINE, PyTrace_LINE);
    SAME(PYTHON_RETURN, PyTrace_RETURN);
    SAME(PYTHON_C_RETURN, PyTrace_C_RETURN);
    CONSTANT(FAST_CALL, METH_FASTCALL);
    CONSTANT(PY_FILE_INPUT, Py_file_input);
    CONSTANT(CODE_IS_RESUMABLE,
             CO_GENERATOR | CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR);
#if PY_MINOR_VERSION >= 13
    CONSTANT(MONITOR_START, 1 << PY_MONITORING_EVENT_PY_START);
    CONSTANT(MONITOR_RETURN, 1 << PY_MONITORING_EVENT_PY_RETURN);
    CONSTANT(MONITOR_YIELD, 1 << PY_MONITORING_EVENT_PY_YIELD);
#endif
}

int main(void)
{
    layout = python_layout_for(PY_MAJOR_VERSION, PY_MINOR_VERSION, FREE_THREADED);
    if (!layout)
        return 1;
    print_thread();
    print_frame();
    print_code();
    print_opcodes();
    print_strings();
    print_objects();
    print_calls();
    return 0;
}
