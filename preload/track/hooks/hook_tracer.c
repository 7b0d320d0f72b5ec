#include "track/hooks/hook_tracer.h"

#include "base/config.h"
#include "python/python_parameters.h"
#include "track/hooks/repeated_allocs.h"
#include "track/hooks/scans.h"
#include "track/tracing/trace_function.h"
#include "track/tracing/tracer.h"
#include "write/recorder.h"

enum {
    /* After this many events an invocation is no longer followed. What was seen until then is
     * kept. */
    MAX_EVENTS = 4000000,
};

/* Of the invocation that owns the scans. */
static struct tracer tracer;
static struct {
    uint64_t events;
    uint64_t own_ns; /* spent in our callback, and left out of every duration */
    uint64_t now_ns;
    uint64_t start_ns[TRACE_MAX_CALL_DEPTH];
} state;

static THREAD_LOCAL bool is_tracing;
static THREAD_LOCAL python_trace_fn *previous_trace_function;

static void on_call(const struct traced_frame *frame)
{
    state.start_ns[tracer_level(&tracer, frame)] = state.now_ns;
    scans_call(frame->node);
}

static void on_variable(const struct traced_frame *frame, size_t index, void *value,
                        bool is_at_entry)
{
    (void)is_at_entry;
    const void *parameter = value ? python_parameter_in(value) : NULL;
    if (parameter)
        scans_parameter(frame->node, frame->place, index, parameter);
}

static void on_loop_trip(const struct traced_frame *frame, struct python_frame head)
{
    scans_loop_trip(frame->node, head);
}

static void on_return(const struct traced_frame *frame)
{
    scans_return(frame->node, state.now_ns - state.start_ns[tracer_level(&tracer, frame)]);
}

static void follow(const void *object, enum python_event event)
{
    uint64_t start_ns = elapsed_ns();
    state.now_ns = start_ns - state.own_ns;
    const struct traced_frame *top = tracer_top(&tracer);
    uint32_t repeats = repeated_allocs_take();
    if (top && repeats >= TRACE_SHORTEST_SCAN)
        scans_allocations(top->node, top->place, repeats);
    tracer_follow(&tracer, object, event);
    state.own_ns += elapsed_ns() - start_ns;
}

static int on_event(void *data, void *object, int event, void *argument)
{
    if (is_tracing && !tracer.is_lost && state.events++ < MAX_EVENTS && recorder_enter()) {
        follow(object, (enum python_event)event);
        recorder_leave();
    }
    return previous_trace_function ? previous_trace_function(data, object, event, argument) : 0;
}

bool hook_tracer_begin(uint32_t hook)
{
    static const struct tracer_listener listener = {on_call, on_variable, on_loop_trip, on_return};
    struct call_tree *tree = python_runtime()->is_initialized() ? scans_open(hook) : NULL;
    if (!tree)
        return false;
    tracer.listener = &listener;
    tracer.tree = tree;
    tracer.root_key = (int32_t)hook;
    state.events = state.own_ns = 0;
    trace_function_install(on_event, &previous_trace_function);
    is_tracing = true;
    repeated_allocs_begin();
    return true;
}

struct hook_trace hook_tracer_end(void)
{
    bool was_tracing = is_tracing;
    is_tracing = false;
    repeated_allocs_end();
    /* Finalisation ends daemon threads with pthread_exit, which gets here without the GIL. */
    if (!python_runtime()->is_initialized())
        return (struct hook_trace){0};
    bool was_in_place = trace_function_remove(on_event, previous_trace_function);
    if (!was_tracing)
        return (struct hook_trace){0};
    /* Python sends no events while a trace function runs, as at a debugger's prompt. */
    struct hook_trace trace = {state.events, was_in_place && state.events > 0 && !tracer.is_lost};
    state.now_ns = elapsed_ns() - state.own_ns;
    tracer_finish(&tracer);
    scans_close(trace.is_whole);
    return trace;
}

void hook_tracer_reset_after_fork(void)
{
    is_tracing = false;
    tracer_forget(&tracer);
}
