#include "track/tracing/trace_function.h"

static python_trace_fn **thread_slot(void)
{
    return (python_trace_fn **)(py.thread() + py.layout->thread_trace);
}

/* Python sends an audit event for this, which must not find an exception set, and may raise one. */
static void set_trace(python_trace_fn *function)
{
    void *type, *value, *traceback;
    py.fetch_error(&type, &value, &traceback);
    py.set_trace(function, NULL);
    py.restore_error(type, value, traceback);
}

void trace_function_install(python_trace_fn *ours, python_trace_fn **previous)
{
    python_trace_fn **slot = thread_slot();
    if (*slot == ours)
        return;
    /* If tracing is already switched on for another tool, only the function is exchanged. */
    *previous = *slot;
    if (*previous)
        *slot = ours;
    else
        set_trace(ours);
}

bool trace_function_remove(python_trace_fn *ours, python_trace_fn *previous)
{
    python_trace_fn **slot = thread_slot();
    if (*slot != ours)
        return false;
    if (previous)
        *slot = previous;
    else
        set_trace(NULL);
    return true;
}
