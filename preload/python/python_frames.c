#include "python/python_frames.h"

#include "python/python_code.h"

static const char *bytecode_of(const struct python_layout *layout, const char *frame,
                               const char *code)
{
    /* Free-threaded 3.14 runs a copy of the bytecode on each thread but the first. */
    int32_t copy = layout->frame_bytecode_index ? int_at(frame, layout->frame_bytecode_index) : 0;
    if (copy <= 0)
        return code + layout->code_bytecode;
    return pointer_at(pointer_at(code, layout->code_bytecode_copies),
                      sizeof(size_t) + (size_t)copy * sizeof(void *));
}

static int32_t instruction_of(const struct python_layout *layout, const char *frame,
                              const char *code)
{
    if (!layout->code_bytecode)
        return int_at(frame, layout->frame_position);
    intptr_t position = (intptr_t)pointer_at(frame, layout->frame_position);
    return (int32_t)((position - (intptr_t)bytecode_of(layout, frame, code)) / 2);
}

/* NULL for a frame that tracebacks leave out, as it has not reached its first statement. */
static inline const char *running_code(const struct python_runtime *python, const char *frame,
                                       int32_t *instruction)
{
    const struct python_layout *layout = python->layout;
    const char *code = python_untagged(pointer_at(frame, layout->frame_code));
    if (!code || python_type_of(layout, code) != python->code_type)
        return NULL;
    *instruction = instruction_of(layout, frame, code);
    if (layout->code_bytecode && *instruction < int_at(code, layout->code_first_traceable) &&
        frame[layout->frame_owner] != OWNED_BY_GENERATOR)
        return NULL;
    return code;
}

static void add_frame(const struct python_runtime *python, const char *frame,
                      struct python_stack *stack)
{
    int32_t instruction;
    const char *code = running_code(python, frame, &instruction);
    if (code)
        stack->frames[stack->frame_count++] =
            (struct python_frame){code, instruction, (uint32_t)stack->anchor_count};
}

/* From 3.11 a frame object points to the interpreter's frame, after its back link. */
static const char *frame_of_object(const struct python_layout *layout, const char *object)
{
    return layout->minor == 10 ? object : pointer_at(object, layout->object_size + sizeof(void *));
}

struct python_frame python_frame_of(const struct python_layout *layout, const void *object)
{
    const char *frame = frame_of_object(layout, object);
    const char *code = python_untagged(pointer_at(frame, layout->frame_code));
    return (struct python_frame){code, instruction_of(layout, frame, code), 0};
}

bool python_frame_is_starting(const struct python_layout *layout, struct python_frame frame)
{
    if (!(python_code_flags(layout, frame.code) & CODE_IS_RESUMABLE))
        return true;
    return layout->minor == 10
               ? frame.instruction < 0
               : frame.instruction <= int_at(frame.code, layout->code_first_traceable);
}

void *python_call_local(const struct python_layout *layout, struct python_call call, size_t index)
{
    const char *reference = pointer_at(call.frame, layout->frame_locals + index * sizeof(void *));
    bool is_integer = ((uintptr_t)reference & REFERENCE_TAG_BITS) == REFERENCE_TAG_BITS;
    return is_integer ? NULL : (void *)python_untagged(reference);
}

void python_frame_locals(const struct python_layout *layout, const void *object, void **out,
                         size_t count)
{
    struct python_call call = {.frame = frame_of_object(layout, object)};
    for (size_t i = 0; i < count; i++)
        out[i] = python_call_local(layout, call, i);
}

/* NULL if the thread runs no Python. */
static inline const char *top_frame(const struct python_runtime *python, const char **cframe)
{
    /* Finalisation frees the state of threads that are still running native code. */
    const char *thread = python && python->is_initialized() ? python->this_thread_state() : NULL;
    if (!thread)
        return NULL;
    const struct python_layout *layout = python->layout;
    *cframe = layout->thread_cframe ? pointer_at(thread, layout->thread_cframe) : NULL;
    if (!python->is_initialized())
        return NULL; /* finalisation may have begun meanwhile; it never frees the frames */
    const char *frame =
        pointer_at(*cframe && layout->minor > 10 ? *cframe : thread, layout->top_frame);
    return python->is_initialized() ? frame : NULL;
}

size_t python_calls_read(const struct python_runtime *python, struct python_call *calls,
                         size_t most)
{
    size_t count = 0;
    const char *cframe, *frame = top_frame(python, &cframe);
    for (size_t links = 0; frame && count < most && links < MAX_FRAME_LINKS; links++) {
        int32_t instruction;
        bool is_shim = python_frame_is_shim(python->layout, frame);
        const char *code = is_shim ? NULL : running_code(python, frame, &instruction);
        if (code)
            calls[count++] = (struct python_call){code, frame, instruction,
                                                  !python_frame_is_entry(python->layout, frame)};
        else if (is_shim && count > 0)
            calls[count - 1].is_inlined = false;
        frame = pointer_at(frame, python->layout->frame_previous);
    }
    return count;
}

void python_stack_read(const struct python_runtime *python, struct python_stack *stack, size_t most)
{
    stack->frame_count = stack->anchor_count = 0;
    const char *cframe, *frame = top_frame(python, &cframe);
    if (!frame)
        return;
    const struct python_layout *layout = python->layout;
    for (size_t links = 0; frame && links < MAX_FRAME_LINKS; links++) {
        if (stack->frame_count == most || stack->anchor_count == TRACE_MAX_PYTHON_FRAMES)
            return;
        if (python_frame_is_shim(layout, frame)) {
            stack->anchors[stack->anchor_count++] = (uintptr_t)frame;
        } else {
            add_frame(python, frame, stack);
            if (python_frame_is_entry(layout, frame) && cframe) {
                stack->anchors[stack->anchor_count++] = (uintptr_t)cframe;
                cframe = pointer_at(cframe, layout->cframe_previous);
            }
        }
        frame = pointer_at(frame, layout->frame_previous);
    }
}
