#include "interpose/torch/optimizer_calls.h"

#include "api/torch_symbols.h"
#include "base/compiler.h"
#include "interpose/torch/tensor_facts.h"
#include "python/python_code.h"
#include "python/python_frames.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "track/steps.h"
#include "track/tracing/step_tracer.h"
#include "write/recorder.h"

enum {
    /* increment_version, the wrapper that AOTAutograd generates, and the function that calls it. */
    ANNOUNCING_FRAMES = 3,
    OVERDUE_INTERVALS = 2, /* an update may be skipped */
};

/* The outermost one. An optimizer that wraps others calls their step inside its own. */
static THREAD_LOCAL const void *open_range;
static _Atomic uint64_t passes_at_range;
static _Atomic uint64_t ranges_overdue_at; /* in passes; 0 before the first range */
static _Atomic uint32_t compiled_wrapper;  /* as a compile_id's function */

/* The write that was last looked at. */
static THREAD_LOCAL struct write {
    const void *tensor;
    uint64_t functions;
    uint64_t passes;
} last_write;

void optimizer_calls_begin_range(const void *range)
{
    if (!open_range)
        open_range = range;
    uint64_t passes = progress.passes_begun;
    uint64_t interval = passes - atomic_exchange(&passes_at_range, passes);
    if (interval > 0 || ranges_overdue_at == 0)
        ranges_overdue_at = passes + OVERDUE_INTERVALS * interval + 1;
}

void optimizer_calls_end_range(const void *range)
{
    if (!open_range || !torch_range_is_in(range, open_range))
        return;
    open_range = NULL;
    if (recorder_enter()) {
        steps_optimizer_end();
        step_tracer_update();
        recorder_leave();
    }
}

static bool lies_in(const char *code, const char *part_of_path)
{
    char file[TRACE_MAX_STRING];
    python_code_file(python_runtime()->layout, code, file, sizeof file);
    return strstr(file, part_of_path) != NULL;
}

/* Before Python 3.11 a name is not qualified. */
static bool is_step_wrapper(const char *code)
{
    char name[128];
    python_code_name(python_runtime()->layout, code, name, sizeof name);
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, "wrapper") == 0 &&
           lies_in(code, "/torch/optim/optimizer.py");
}

/* After a reset, Dynamo gives the same numbers to other functions. */
void optimizer_calls_note_compile(struct compile_id id, const char *code)
{
    if (is_step_wrapper(code))
        compiled_wrapper = id.function;
    else if (compiled_wrapper == id.function)
        compiled_wrapper = 0;
}

void optimizer_calls_begin_region(struct compile_id id, const void *range)
{
    if (id.function && id.function == compiled_wrapper)
        optimizer_calls_begin_range(range);
}

/* A compiled region announces what it will write, just before its kernels. */
static __attribute__((noinline)) bool is_announced(void)
{
    struct python_stack stack;
    python_stack_read(python_runtime(), &stack, ANNOUNCING_FRAMES);
    if (stack.frame_count == 0 || !lies_in(stack.frames[0].code, "/torch/autograd/graph.py"))
        return false;
    for (size_t i = 1; i < stack.frame_count; i++)
        if (lies_in(stack.frames[i].code, "/_aot_autograd/runtime_wrappers.py"))
            return true;
    return false;
}

/* One update writes many parameters from the same functions. Another has begun if there was a
 * backward pass, or if the first parameter is written again. */
static void note_parameter(const void *tensor)
{
    struct write write = {tensor, stack_python_position(2, BY_FUNCTION), progress.passes_begun};
    if (write.functions == last_write.functions && write.passes == last_write.passes &&
        write.tensor != last_write.tensor)
        return;
    last_write = write;
    if (write.functions && is_announced())
        steps_optimizer_end();
}

/* A forward pass may write to parameters too, as to normalise them. So writes count only if no
 * ranges come, or they have stopped, as when an optimizer is compiled after a first eager step. */
void optimizer_calls_note_write(void *const *tensor)
{
    if (open_range || progress.passes_begun < ranges_overdue_at || progress_phase() > 0 ||
        !recorder_enter())
        return;
    if (tensor_is_parameter(tensor))
        note_parameter(*tensor);
    recorder_leave();
}

void optimizer_calls_reset_after_fork(void)
{
    passes_at_range = ranges_overdue_at = 0;
}
