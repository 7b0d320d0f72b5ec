/* Nothing marks the end of a compiled region, so the call is marked at its first write. For a
 * region that AOTAutograd runs, that is just before its kernels. */
#include "interpose/torch/compiled_updates.h"

#include "base/compiler.h"
#include "interpose/torch/tensor_facts.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "track/steps.h"

enum {
    /* increment_version, the wrapper that AOTAutograd generates, and the function that calls it. */
    ANNOUNCING_FRAMES = 3,
    SEARCHED_FRAMES = 64,
};

/* The write that was last looked at. */
static THREAD_LOCAL struct write {
    const void *tensor;
    uint64_t functions;
    uint64_t passes;
} last;

static bool lies_in(struct python_frame frame, const char *part_of_path)
{
    char file[TRACE_MAX_STRING];
    python_code_file(python_runtime()->layout, frame.code, file, sizeof file);
    return strstr(file, part_of_path) != NULL;
}

/* A compiled region announces what it will write. That finds any optimizer, even one that was
 * inlined and has no frame. */
static bool is_announced(const struct python_stack *stack)
{
    if (stack->frame_count == 0 || !lies_in(stack->frames[0], "/torch/autograd/graph.py"))
        return false;
    for (size_t i = 1; i < stack->frame_count && i < ANNOUNCING_FRAMES; i++)
        if (lies_in(stack->frames[i], "/_aot_autograd/runtime_wrappers.py"))
            return true;
    return false;
}

/* A step that has hit the recompile limit runs eagerly, but still inside the compiled wrapper. The
 * compiler's own writes, to fake tensors, come from there too. */
static bool is_in_optimizer(const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (lies_in(stack->frames[i], "/torch/_dynamo/convert_frame.py"))
            return false;
        if (lies_in(stack->frames[i], "/torch/optim/optimizer.py"))
            return true;
    }
    return false;
}

static __attribute__((noinline)) bool is_update(void)
{
    struct python_stack stack;
    python_stack_read(python_runtime(), &stack, SEARCHED_FRAMES);
    return is_announced(&stack) || is_in_optimizer(&stack);
}

/* One update writes many parameters from the same functions. Another has begun if there was a
 * backward pass, or if the first parameter is written again. */
void compiled_updates_note_write(void *const *tensor)
{
    if (!tensor_is_parameter(tensor))
        return;
    struct write write = {*tensor, stack_python_position(2, BY_FUNCTION), progress.passes_begun};
    if (write.functions == last.functions && write.passes == last.passes &&
        write.tensor != last.tensor)
        return;
    last = write;
    if (write.functions && is_update())
        steps_optimizer_end();
}
