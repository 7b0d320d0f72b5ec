/* Turns the events of a trace function into calls, changes of variables and trips of loops. One
 * thread uses a tracer at a time, with the GIL, inside the recorder. */
#pragma once

#include "python/python_api.h"
#include "track/tracing/call_tree.h"

enum {
    WATCHED_VARIABLES = 64
};

struct traced_frame {
    const void *object;
    struct call_node *node;
    struct python_frame place; /* at its latest event */
    bool is_script;            /* its variables are globals */
    ssize_t first_global;      /* of those that are watched */
    const void *variables[WATCHED_VARIABLES];
};

struct tracer_listener {
    void (*on_call)(const struct traced_frame *frame);
    /* `value` may be NULL. `is_at_entry`: it had that value when it was called or resumed. */
    void (*on_variable)(const struct traced_frame *frame, size_t index, void *value,
                        bool is_at_entry);
    void (*on_loop_trip)(const struct traced_frame *frame, struct python_frame head);
    void (*on_return)(const struct traced_frame *frame); /* optional */
};

struct tracer {
    const struct tracer_listener *listener;
    struct call_tree *tree;
    int32_t root_key;
    bool adopts_frames; /* a function that was running when tracing began becomes a root */
    bool is_lost;       /* events were missed, or a greenlet switched stacks */
    size_t depth;
    size_t unfollowed_depth; /* calls that were too deep, or that the tree had no room for */
    struct traced_frame frames[TRACE_MAX_CALL_DEPTH];
};

void tracer_follow(struct tracer *tracer, const void *object, enum python_event event);

/* Leaves the frames that are still open. The tracer can then be used again. */
void tracer_finish(struct tracer *tracer);

/* The same without the GIL, for a forked child. The frames' code objects are never released. */
static inline void tracer_forget(struct tracer *tracer)
{
    tracer->depth = tracer->unfollowed_depth = 0;
    tracer->is_lost = false;
}

static inline struct traced_frame *tracer_top(struct tracer *tracer)
{
    return tracer->depth > 0 ? &tracer->frames[tracer->depth - 1] : NULL;
}

static inline size_t tracer_level(const struct tracer *tracer, const struct traced_frame *frame)
{
    return (size_t)(frame - tracer->frames);
}
