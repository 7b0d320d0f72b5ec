#include "track/hooks/hook_tracer.h"

#include "base/config.h"
#include "python/python_api.h"
#include "python/python_parameters.h"
#include "track/hooks/call_tree.h"
#include "track/hooks/repeated_allocs.h"
#include "write/recorder.h"

enum {
    WATCHED_LOCALS = 64,
    /* After this many events an invocation is no longer followed. What was seen until then is
     * kept. */
    MAX_EVENTS = 4000000,
};

struct traced_frame {
    const void *object;
    struct call_node *node;
    struct python_frame place; /* at its latest event */
    uint64_t start_ns;
    const void *locals[WATCHED_LOCALS];
};

/* Of the invocation that owns the call tree. */
static struct {
    struct traced_frame frames[TRACE_MAX_CALL_DEPTH];
    size_t depth;
    size_t unfollowed_depth; /* calls that were too deep, or that the tree had no room for */
    uint64_t events;
    uint64_t own_ns; /* spent in our callback, and left out of every duration */
    bool is_lost;
} state;

static THREAD_LOCAL bool is_tracing;
static THREAD_LOCAL python_trace_fn *previous_trace_function;

/* A change in a variable is attributed to the line that ran last. */
static void look_at_locals(struct traced_frame *frame)
{
    size_t count = (size_t)int_at(frame->place.code, py.layout->code_local_count);
    for (size_t i = 0; i < count && i < WATCHED_LOCALS; i++) {
        void *value = python_through_cell(python_frame_local(py.layout, frame->object, i));
        const void *parameter =
            value && value != frame->locals[i] ? python_parameter_in(value) : NULL;
        frame->locals[i] = value;
        if (parameter)
            call_tree_parameter(frame->node, frame->place, i, parameter);
    }
}

static void on_call(struct traced_frame *caller, const void *object, uint64_t now_ns)
{
    struct python_frame place = python_frame_of(py.layout, object);
    struct python_frame nowhere = {0};
    struct call_node *node = NULL;
    if (state.unfollowed_depth == 0 && state.depth < TRACE_MAX_CALL_DEPTH)
        node = call_tree_call(caller ? caller->node : NULL, caller ? caller->place : nowhere,
                              place.code);
    if (!node) {
        state.unfollowed_depth++;
        return;
    }
    struct traced_frame *frame = &state.frames[state.depth++];
    *frame = (struct traced_frame){object, node, place, now_ns, {0}};
    py.retain((void *)place.code); /* if events are missed, its frame may end without our knowing */
    look_at_locals(frame);
}

static void on_line(struct traced_frame *frame)
{
    struct python_frame place = python_frame_of(py.layout, frame->object);
    look_at_locals(frame);
    if (place.instruction <= frame->place.instruction)
        call_tree_loop_trip(frame->node, place);
    frame->place = place;
}

static void leave_frame(uint64_t now_ns)
{
    const struct traced_frame *frame = &state.frames[--state.depth];
    call_tree_return(frame->node, now_ns - frame->start_ns);
    py.release((void *)frame->place.code);
}

static void follow(const void *object, enum python_event event, uint64_t now_ns)
{
    struct traced_frame *top = state.depth > 0 ? &state.frames[state.depth - 1] : NULL;
    uint32_t repeats = repeated_allocs_take();
    if (top && repeats >= TRACE_SHORTEST_SCAN)
        call_tree_allocations(top->node, top->place, repeats);
    if (event == PYTHON_CALL) {
        on_call(top, object, now_ns);
    } else if (state.unfollowed_depth > 0) {
        if (event == PYTHON_RETURN)
            state.unfollowed_depth--;
    } else if (!top || top->object != object ||
               top->place.code != python_frame_of(py.layout, object).code) {
        state.is_lost = true; /* events were missed, or a greenlet switched stacks */
    } else if (event == PYTHON_LINE) {
        on_line(top);
    } else if (event == PYTHON_RETURN) {
        look_at_locals(top);
        leave_frame(now_ns);
    }
}

static int on_event(void *data, void *object, int event, void *argument)
{
    if (is_tracing && !state.is_lost && state.events++ < MAX_EVENTS && recorder_enter()) {
        uint64_t start_ns = elapsed_ns();
        follow(object, (enum python_event)event, start_ns - state.own_ns);
        state.own_ns += elapsed_ns() - start_ns;
        recorder_leave();
    }
    return previous_trace_function ? previous_trace_function(data, object, event, argument) : 0;
}

static python_trace_fn **trace_function(void)
{
    return (python_trace_fn **)(py.thread() + py.layout->thread_trace);
}

bool hook_tracer_begin(uint32_t hook)
{
    if (!python_runtime()->is_initialized() || !call_tree_open(hook))
        return false;
    state.depth = state.unfollowed_depth = state.events = state.own_ns = 0;
    state.is_lost = false;
    python_trace_fn **slot = trace_function();
    if (*slot != on_event) {
        /* Tracing is already switched on for another tool, so only the function is exchanged. */
        previous_trace_function = *slot;
        if (previous_trace_function)
            *slot = on_event;
        else
            py.set_trace(on_event, NULL);
    }
    is_tracing = true;
    repeated_allocs_begin();
    return true;
}

/* False if the hook set another trace function, which then stays. */
static bool remove_trace_function(void)
{
    python_trace_fn **slot = trace_function();
    if (*slot != on_event)
        return false;
    if (previous_trace_function) {
        *slot = previous_trace_function;
    } else {
        void *type, *value, *traceback;
        py.fetch_error(&type, &value, &traceback);
        py.set_trace(NULL, NULL);
        py.restore_error(type, value, traceback);
    }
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
    /* Python sends no events while a trace function runs, as at a debugger's prompt. */
    struct hook_trace trace = {state.events,
                               remove_trace_function() && state.events > 0 && !state.is_lost};
    if (!was_tracing)
        return (struct hook_trace){0};
    while (state.depth > 0)
        leave_frame(elapsed_ns() - state.own_ns);
    call_tree_close(trace.is_whole);
    return trace;
}

void hook_tracer_reset_after_fork(void)
{
    is_tracing = false;
}
