/* The calling thread's Python frames. They cannot change while the thread is in here, so this
 * needs no GIL; nor does it allocate. */
#pragma once

#include "format/trace_format.h"
#include "python/python_runtime.h"

enum {
    OWNED_BY_GENERATOR = 1,
    FIRST_SHIM_OWNER = 3, /* from 3.12, each call of the evaluator pushes a shim frame */
    REFERENCE_TAG_BITS = 3,
    /* Bounds a walk even if shims and unfinished frames are all that it meets. */
    MAX_FRAME_LINKS = 4 * TRACE_MAX_PYTHON_FRAMES,
};

static inline const char *python_untagged(const char *reference)
{
    return reference - ((uintptr_t)reference & REFERENCE_TAG_BITS);
}

static inline bool python_frame_is_shim(const struct python_layout *layout, const char *frame)
{
    return layout->minor >= 12 && frame[layout->frame_owner] >= FIRST_SHIM_OWNER;
}

/* Up to 3.11, whether the evaluator was called for this frame. */
static inline bool python_frame_is_entry(const struct python_layout *layout, const char *frame)
{
    return layout->minor == 10 || (layout->frame_is_entry && frame[layout->frame_is_entry]);
}

struct python_frame {
    const char *code;
    int32_t instruction;
    uint32_t evaluation; /* which call of the evaluator runs it, innermost first */
};

struct python_stack {
    struct python_frame frames[TRACE_MAX_PYTHON_FRAMES]; /* innermost first */
    size_t frame_count;
    /* For each call of the evaluator, an address inside its C stack frame. */
    uintptr_t anchors[TRACE_MAX_PYTHON_FRAMES];
    size_t anchor_count;
};

/* The innermost `most` frames, of TRACE_MAX_PYTHON_FRAMES at most. `python` may be NULL, which
 * gives none. */
void python_stack_read(const struct python_runtime *python, struct python_stack *stack,
                       size_t most);

/* A running function, for reading its locals. */
struct python_call {
    const char *code, *frame;
    int32_t instruction;
    bool is_inlined; /* its caller's evaluator runs it, with no C function between them */
};

/* The innermost `most`, innermost first. Returns how many there are. */
size_t python_calls_read(const struct python_runtime *python, struct python_call *calls,
                         size_t most);

/* A borrowed reference, or NULL. `index` is below the code's number of locals. */
void *python_call_local(const struct python_layout *layout, struct python_call call, size_t index);

/* These read the frame object that a trace or profile function is given. */
struct python_frame python_frame_of(const struct python_layout *layout, const void *object);

/* Tells a call from a generator's resumption, which is the same event. */
bool python_frame_is_starting(const struct python_layout *layout, struct python_frame frame);

/* The first `count`, each as python_call_local gives it. */
void python_frame_locals(const struct python_layout *layout, const void *object, void **out,
                         size_t count);
