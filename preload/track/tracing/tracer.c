#include "track/tracing/tracer.h"

#include "python/python_code.h"

enum {
    ROOM_FOR_NEW_GLOBALS = 8
};

/* Returns how many there are. */
static size_t read_variables(const struct traced_frame *frame, void **values)
{
    size_t count = 0;
    if (frame->is_script) {
        void *globals = py.globals();
        ssize_t position = frame->first_global;
        while (count < WATCHED_VARIABLES && py.dict_next(globals, &position, NULL, &values[count]))
            count++;
        return count;
    }
    count = python_code_variable_count(py.layout, frame->place.code);
    count = count < WATCHED_VARIABLES ? count : WATCHED_VARIABLES;
    python_frame_locals(py.layout, frame->object, values, count);
    return count;
}

/* A change in a variable is attributed to the line that ran last. Few change at each line, so those
 * that did not are passed over before any object is read. A cell never equals what it held. */
static void look_at_variables(struct tracer *tracer, struct traced_frame *frame, bool is_at_entry)
{
    void *values[WATCHED_VARIABLES];
    size_t count = read_variables(frame, values);
    for (size_t i = 0; i < count; i++) {
        if (values[i] == frame->variables[i])
            continue;
        void *value = python_through_cell(values[i]);
        if (value == frame->variables[i])
            continue;
        frame->variables[i] = value;
        tracer->listener->on_variable(frame, i, value, is_at_entry);
    }
}

/* A script's loop keeps its variables among the globals, where they are some of the latest. With no
 * GIL, another thread may be changing those. */
static void watch_globals_of_script(struct traced_frame *frame)
{
    if (python_code_flags(py.layout, frame->place.code) & CODE_IS_FUNCTION ||
        py.layout->free_threaded)
        return;
    ssize_t excess = py.dict_size(py.globals()) + ROOM_FOR_NEW_GLOBALS - WATCHED_VARIABLES;
    frame->is_script = true;
    frame->first_global = excess > 0 ? excess : 0;
}

static bool enter_frame(struct tracer *tracer, const void *object, bool is_adopted)
{
    struct traced_frame *caller = tracer_top(tracer);
    struct python_frame place = python_frame_of(py.layout, object);
    struct call_node *node = NULL;
    if (tracer->unfollowed_depth == 0 && tracer->depth < TRACE_MAX_CALL_DEPTH)
        node = call_tree_call(tracer->tree, caller ? caller->node : NULL,
                              caller ? caller->place.instruction : tracer->root_key, place.code);
    if (!node)
        return false;
    struct traced_frame *frame = &tracer->frames[tracer->depth++];
    *frame = (struct traced_frame){.object = object, .node = node, .place = place};
    py.retain((void *)place.code); /* if events are missed, its frame may end without our knowing */
    if (is_adopted)
        watch_globals_of_script(frame);
    tracer->listener->on_call(frame);
    look_at_variables(tracer, frame, true);
    return true;
}

static void on_line(struct tracer *tracer, struct traced_frame *frame, struct python_frame place)
{
    look_at_variables(tracer, frame, false);
    if (place.instruction <= frame->place.instruction)
        tracer->listener->on_loop_trip(frame, place);
    frame->place = place;
}

static void leave_frame(struct tracer *tracer)
{
    const struct traced_frame *frame = &tracer->frames[--tracer->depth];
    frame->node->active_calls--;
    if (tracer->listener->on_return)
        tracer->listener->on_return(frame);
    py.release((void *)frame->place.code);
}

void tracer_follow(struct tracer *tracer, const void *object, enum python_event event)
{
    struct traced_frame *top = tracer_top(tracer);
    struct python_frame place = python_frame_of(py.layout, object);
    if (event == PYTHON_CALL) {
        if (!enter_frame(tracer, object, false))
            tracer->unfollowed_depth++;
    } else if (tracer->unfollowed_depth > 0) {
        if (event == PYTHON_RETURN)
            tracer->unfollowed_depth--;
    } else if (!top && tracer->adopts_frames) {
        if (event == PYTHON_LINE)
            enter_frame(tracer, object, true);
    } else if (!top || top->object != object || top->place.code != place.code) {
        tracer->is_lost = true;
    } else if (event == PYTHON_LINE) {
        on_line(tracer, top, place);
    } else if (event == PYTHON_RETURN) {
        look_at_variables(tracer, top, false);
        leave_frame(tracer);
    }
}

void tracer_finish(struct tracer *tracer)
{
    while (tracer->depth > 0)
        leave_frame(tracer);
    tracer_forget(tracer);
}
