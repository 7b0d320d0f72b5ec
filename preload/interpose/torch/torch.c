/* PyTorch's hook points. A C++ object that is returned by value comes back through a pointer,
 * passed first and returned again. C++ exceptions pass through these, so scopes close in cleanups.
 */
#include <string.h>

#include "api/torch_symbols.h"
#include "base/compiler.h"
#include "interpose/torch/autograd_hooks.h"
#include "interpose/torch/loader_calls.h"
#include "interpose/torch/operator_callbacks.h"
#include "interpose/torch/optimizer_calls.h"
#include "interpose/torch/switches.h"
#include "interpose/torch/tensor_facts.h"
#include "interpose/torch/unused_parameters.h"
#include "loader/forward.h"
#include "track/cuda/device_memory.h"
#include "track/cuda/gpu_identity.h"
#include "track/cuda/null_device.h"
#include "track/cuda/polls.h"
#include "track/events/events.h"
#include "track/events/progress.h"
#include "track/host/host_allocs.h"
#include "track/host/piles.h"
#include "track/job.h"
#include "track/steps.h"
#include "track/tracing/step_tracer.h"
#include "write/recorder.h"

#define OPTIMIZER_RANGE_PREFIX "Optimizer.step#"

typedef void *execute_fn(void *result, void *engine, void *roots, void *inputs, bool keep_graph,
                         bool create_graph, bool accumulate, void *outputs, uintptr_t newer_flag);
typedef void *apply_fn(void *result, void *node, struct tensor_list *gradients);
typedef void save_fn(void *saved, void *const *tensor, bool is_output, bool is_in_place_on_view);
typedef void **range_enter_fn(void **result, const struct cxx_string *name, const void *arguments);
typedef void range_end_fn(void *range);
typedef void bump_version_fn(void *const *tensor);
typedef void *alloc_cpu_fn(size_t size);

EXPORT execute_fn engine_execute __asm__(TORCH_ENGINE_EXECUTE);
EXPORT execute_fn engine_execute_flagged __asm__(TORCH_ENGINE_EXECUTE_FLAGGED);
EXPORT apply_fn accumulate_grad __asm__(TORCH_ACCUMULATE_GRAD);
EXPORT save_fn save_tensor __asm__(TORCH_SAVE_TENSOR);
EXPORT range_enter_fn range_enter __asm__(TORCH_RANGE_ENTER);
EXPORT range_end_fn range_end __asm__(TORCH_RANGE_END);
EXPORT bump_version_fn bump_version __asm__(TORCH_BUMP_VERSION);
EXPORT torch_report_memory_fn report_memory __asm__(TORCH_REPORT_MEMORY);
EXPORT alloc_cpu_fn alloc_cpu __asm__(TORCH_ALLOC_CPU);

/* Returns the phase that the pass interrupts, or 0 if nothing is being recorded. */
static uint32_t begin_backward(void)
{
    loader_calls_drop_failed_start();
    if (!recorder_enter())
        return 0;
    switches_look();
    uint32_t outer_phase = steps_backward_begin();
    autograd_hooks_attach();
    step_tracer_update();
    recorder_leave();
    return outer_phase ? outer_phase : 1;
}

static void end_backward(const uint32_t *outer_phase)
{
    if (*outer_phase && recorder_enter()) {
        steps_backward_end(*outer_phase);
        step_tracer_update();
        recorder_leave();
    }
}

/* The older signature ignores the extra argument, so one body serves both. */
#define DEFINE_EXECUTE(function, mangled)                                                         \
    void *function(void *result, void *engine, void *roots, void *inputs, bool keep_graph,        \
                   bool create_graph, bool accumulate, void *outputs, uintptr_t newer_flag)       \
    {                                                                                             \
        static struct forward forward = {.symbol = (mangled), .library = TORCH_CPU_LIBRARY};      \
        execute_fn *real = forward_required(&forward);                                            \
        __attribute__((cleanup(end_backward), unused)) uint32_t outer_phase = begin_backward();   \
        return real(result, engine, roots, inputs, keep_graph, create_graph, accumulate, outputs, \
                    newer_flag);                                                                  \
    }

DEFINE_EXECUTE(engine_execute, TORCH_ENGINE_EXECUTE)
DEFINE_EXECUTE(engine_execute_flagged, TORCH_ENGINE_EXECUTE_FLAGGED)

void *accumulate_grad(void *result, void *node, struct tensor_list *gradients)
{
    static struct forward forward = {.symbol = TORCH_ACCUMULATE_GRAD, .library = TORCH_CPU_LIBRARY};
    if (recorder_enter()) {
        steps_gradient_accumulated();
        if (gradients->begin != gradients->end) {
            struct tensor_facts gradient = tensor_facts_of(gradients->begin);
            job_gradient_accumulated(gradient);
            unused_parameters_note_gradient(gradient.type_bit != 0);
        }
        recorder_leave();
    }
    return ((apply_fn *)forward_required(&forward))(result, node, gradients);
}

void save_tensor(void *saved, void *const *tensor, bool is_output, bool is_in_place_on_view)
{
    static struct forward forward = {.symbol = TORCH_SAVE_TENSOR, .library = TORCH_CPU_LIBRARY};
    if (job_wants_saved_tensor() && recorder_enter()) {
        job_tensor_saved(tensor_facts_of(tensor), is_output);
        recorder_leave();
    }
    ((save_fn *)forward_required(&forward))(saved, tensor, is_output, is_in_place_on_view);
}

void **range_enter(void **result, const struct cxx_string *name, const void *arguments)
{
    static struct forward forward = {.symbol = TORCH_RANGE_ENTER, .library = TORCH_CPU_LIBRARY};
    ((range_enter_fn *)forward_required(&forward))(result, name, arguments);
    if (strncmp(name->data, OPTIMIZER_RANGE_PREFIX, strlen(OPTIMIZER_RANGE_PREFIX)) == 0)
        optimizer_calls_begin_range(*result);
    else
        loader_calls_begin_range(name->data, *result);
    return result;
}

void range_end(void *range)
{
    static struct forward forward = {.symbol = TORCH_RANGE_END, .library = TORCH_CPU_LIBRARY};
    ((range_end_fn *)forward_required(&forward))(range);
    optimizer_calls_end_range(range);
    loader_calls_end_range(range);
}

void bump_version(void *const *tensor)
{
    static struct forward forward = {.symbol = TORCH_BUMP_VERSION, .library = TORCH_CPU_LIBRARY};
    ((bump_version_fn *)forward_required(&forward))(tensor);
    optimizer_calls_note_write(tensor);
}

void report_memory(void *block, int64_t size, uint64_t allocated, uint64_t reserved,
                   struct torch_device device)
{
    static struct forward forward = {.symbol = TORCH_REPORT_MEMORY, .library = TORCH_C10_LIBRARY};
    ((torch_report_memory_fn *)forward_required(&forward))(block, size, allocated, reserved,
                                                           device);
    if (size == 0 || device.type != TORCH_DEVICE_CUDA || !recorder_enter())
        return;
    null_device_note_tensor();
    operator_callbacks_attach();
    gpu_identity_note_tensor(device.index);
    struct pool_totals totals = {allocated, reserved};
    struct event_record tensor = {.kind = EVENT_TENSOR_ALLOC,
                                  .pool = device.index > 0 ? (uint8_t)device.index : 0,
                                  .amount = size > 0 ? (uint64_t)size : 0,
                                  .address = (uintptr_t)block};
    if (size > 0) {
        /* PyTorch's cache queries its oldest event at each allocation. Ending the run keeps those
         * queries from looking like a loop. */
        polls_end();
        device_memory_allocated(tensor, NULL, &totals);
    } else {
        device_memory_freed(tensor, &totals);
    }
    recorder_leave();
}

void *alloc_cpu(size_t size)
{
    static struct forward forward = {.symbol = TORCH_ALLOC_CPU, .library = TORCH_C10_LIBRARY};
    void *block = ((alloc_cpu_fn *)forward_required(&forward))(size);
    piles_add_block(PILE_TENSORS, (uintptr_t)block, size);
    if (!block || recorder_is_entered)
        return block;
    /* Until training begins these are only counted, since a record would create a trace for every
     * launcher and DataLoader worker. */
    if (events_step_is_examined() && progress_is_training() && recorder_enter()) {
        events_count(EVENT_CPU_TENSOR_ALLOC, size, NULL);
        recorder_leave();
    } else {
        host_allocs_count_tensor(size);
    }
    return block;
}
