#include "python/python_iteration.h"

#include "python/python_code.h"
#include "python/python_frames.h"

enum iteration_role python_iteration_role(const struct python_layout *layout, const char *code)
{
    uint32_t flags = python_code_flags(layout, code);
    if (flags & CODE_IS_GENERATOR) {
        if (flags & CODE_IS_AWAITABLE_GENERATOR ||
            python_code_name_ends_with(layout, code, "__await__"))
            return ITERATION_NONE;
        return python_code_name_ends_with(layout, code, "<genexpr>") ? ITERATION_EXPRESSION
                                                                     : ITERATION_SOURCE;
    }
    if (python_code_name_ends_with(layout, code, "__next__"))
        return ITERATION_SOURCE;
    bool is_context = python_code_name_ends_with(layout, code, "__enter__") ||
                      python_code_name_ends_with(layout, code, "__exit__");
    return is_context ? ITERATION_CONTEXT : ITERATION_NONE;
}

static bool is_for_iter(const struct python_layout *layout, uint8_t opcode)
{
    return opcode && (opcode == layout->for_iter || opcode == layout->for_iter_generator ||
                      opcode == layout->for_iter_instrumented);
}

static bool asks(const struct python_layout *layout, struct iteration_frame frame,
                 struct iteration_frame callee)
{
    /* Whether an expression's items feed a loop is decided by the frame that consumes them. */
    if (frame.role == ITERATION_EXPRESSION || frame.role == ITERATION_CONTEXT)
        return false;
    if (callee.role == ITERATION_SOURCE)
        return true;
    /* Only a loop or a `yield from` inlines a generator. The opcode must not be used here: on 3.11
     * and 3.12 the caller's position is already in the instruction's cache. */
    if (callee.is_inlined)
        return callee.role == ITERATION_EXPRESSION;
    bool calls_next = frame.opcode && frame.opcode == layout->call_builtin_fast;
    return is_for_iter(layout, frame.opcode) || (calls_next && callee.role == ITERATION_EXPRESSION);
}

uint64_t python_asking_mask(const struct python_layout *layout,
                            const struct iteration_frame *frames, size_t count)
{
    uint64_t asking = 0;
    for (size_t i = 0; i < count && i < PYTHON_ASKING_FRAMES; i++)
        if (asks(layout, frames[i], i > 0 ? frames[i - 1] : (struct iteration_frame){0}))
            asking |= (uint64_t)1 << i;
    return asking;
}

uint64_t python_asking_frames(void)
{
    const struct python_runtime *python = python_runtime();
    if (!python)
        return 0;
    const struct python_layout *layout = python->layout;
    struct python_call calls[PYTHON_ASKING_FRAMES];
    struct iteration_frame frames[PYTHON_ASKING_FRAMES];
    size_t count = python_calls_read(python, calls, PYTHON_ASKING_FRAMES);
    for (size_t i = 0; i < count; i++) {
        const char *opcode = python_code_instruction(layout, calls[i].code, calls[i].instruction);
        frames[i] = (struct iteration_frame){python_iteration_role(layout, calls[i].code),
                                             (uint8_t)*opcode, calls[i].is_inlined};
    }
    return python_asking_mask(layout, frames, count);
}
