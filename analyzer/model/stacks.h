/* Named frames and stacks, interned for a whole job: equal ones are the same pointer, across all
 * of its processes. They last as long as their StackTable. */
#pragma once

#include <glib.h>

enum frame_kind {
    FRAME_PYTHON,
    FRAME_NATIVE,
    FRAME_CALL, /* the intercepted CUDA call */
};

/* Strings are never NULL, except `source`. */
struct frame {
    enum frame_kind kind;
    const char *function;
    const char *path;    /* of the source file; "" if unknown */
    const char *file;    /* as shown: relative to its package or the job, else the library's name */
    const char *library; /* the native object's file name */
    const char *source;
    guint line;
    gboolean is_installed; /* a package, the standard library or the system: not the user's code */
};

/* An imported profile's frames have a pseudo-library that gives their kind: see trace_profile.h. */
static inline gboolean frame_is_from(const struct frame *frame, const char *library)
{
    return g_str_equal(frame->library, library);
}

static inline gboolean frames_in_same_function(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->path == b->path;
}

/* The empty stack is NULL. */
struct stack {
    const struct frame *frame;
    const struct stack *caller;
};

typedef struct stack_table StackTable;

StackTable *stack_table_new(void);
void stack_table_free(StackTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTable, stack_table_free)

/* Copies the frame and its strings. */
const struct frame *stack_table_frame(StackTable *table, struct frame frame);
const struct stack *stack_table_push(StackTable *table, const struct stack *caller,
                                     const struct frame *frame);

/* Whether any of its frames is in the same function as `frame`. */
gboolean stack_is_in_function(const struct stack *stack, const struct frame *frame);

/* The frames of `stack`, outermost first. */
GPtrArray *stack_frames(const struct stack *stack);
