#include "classify/overrides.h"

#include <string.h>

#include "base/text.h"
#include "classify/operation.h"
#include "format/trace_profile.h"

static gboolean is_dispatch_handler(const struct frame *frame)
{
    return g_str_has_suffix(frame->function, "__torch_dispatch__");
}

gboolean override_is_handler(const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON &&
           (g_str_has_suffix(frame->function, "__torch_function__") || is_dispatch_handler(frame));
}

/* The name of a function or method as Python calls it; NULL for any other frame. */
static const char *operation_of(const struct frame *frame)
{
    if (frame->kind == FRAME_PYTHON || frame_is_from(frame, LIBRARY_BUILTIN))
        return override_is_handler(frame) ? NULL : frame->function;
    return operation_of_binding(frame->function);
}

static const struct frame *operation_called_by(const struct stack *stack, const struct stack *place)
{
    const struct frame *called = NULL;
    for (; stack != place; stack = stack->caller)
        if (operation_of(stack->frame))
            called = stack->frame;
    return called;
}

/* Whether `place`, which is the handler or a function that it calls, runs the operation that
 * `caller` asked for. All four arguments are nodes of one stack, from the innermost outwards. */
static gboolean forwards_operation(const struct stack *stack, const struct stack *place,
                                   const struct stack *handler, const struct stack *caller)
{
    const struct frame *called = operation_called_by(stack, place);
    if (is_dispatch_handler(handler->frame))
        return called && g_str_has_suffix(called->path, "torch/_ops.py");
    const char *operation = called ? operation_of(called) : "";
    gboolean is_request_shown = FALSE;
    for (const struct stack *at = handler; at != caller; at = at->caller) {
        const char *request = operation_of(at->frame);
        if (request && strcmp(request, operation) == 0)
            return TRUE;
        is_request_shown |= request != NULL;
    }
    /* A profile has no frame for `x[i]` or `if x`, so a missing request is taken for one of those.
     * It would have a frame for these methods, so the handler called them by itself. */
    return !is_request_shown && !text_has_word("item tolist cpu numpy to cuda", operation);
}

static const struct stack *next_place(Classifier *classifier, const struct stack *stack)
{
    while (stack && (stack->frame->kind != FRAME_PYTHON ||
                     classifier_match(classifier, stack->frame, TRAIT_WRAPPER)))
        stack = stack->caller;
    return stack;
}

const struct stack *overrides_skip(Classifier *classifier, const struct stack *stack)
{
    const struct stack *rest = stack;
    for (const struct stack *at = stack; at; at = at->caller) {
        if (!override_is_handler(at->frame))
            continue;
        const struct stack *place = next_place(classifier, rest);
        const struct stack *caller = next_place(classifier, at->caller);
        if (!caller || (place != caller && !forwards_operation(stack, place, at, caller)))
            break;
        rest = at->caller;
    }
    return rest;
}
