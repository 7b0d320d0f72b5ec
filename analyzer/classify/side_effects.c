#include "classify/side_effects.h"

#include <string.h>

// clang-format off
static const struct {
    const char *function; /* a part of a native function's name */
    const char *caller;   /* the same, of the frame that calls it; or NULL */
    enum setting_name setting;
} signs[] = {
    {"at::Tensor::item<", "torch::autograd::Engine::evaluate_function", SETTING_ANOMALY_MODE},
    /* A search times each of cuDNN's plans, and then gives their workspaces back to CUDA. */
    {"cudnn_frontend::time_sorted_plan", NULL, SETTING_CUDNN_BENCHMARK},
    {"::get_plans_from_find", NULL, SETTING_CUDNN_BENCHMARK},
    {"::emptyCache", "::run_single_conv", SETTING_CUDNN_BENCHMARK},
    {"::emptyCache", "::run_fused_conv", SETTING_CUDNN_BENCHMARK},
    {"::uncached_delete", NULL, SETTING_NO_MEMORY_CACHING},
    {"::WorkNCCL::wait", NULL, SETTING_BLOCKING_WAIT},
    {"c10d::ProcessGroupWrapper::runCollectiveChecks", NULL, SETTING_DISTRIBUTED_DEBUG},
};
// clang-format on

static gboolean is_in(const struct stack *stack, const char *function)
{
    return stack && stack->frame->kind == FRAME_NATIVE && strstr(stack->frame->function, function);
}

static enum setting_name sign_at(const struct stack *stack)
{
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (is_in(stack, signs[i].function) &&
            (!signs[i].caller || is_in(stack->caller, signs[i].caller)))
            return signs[i].setting;
    return 0;
}

enum setting_name side_effect_of(const struct origin *origin)
{
    enum setting_name setting = 0;
    for (const struct stack *at = origin->stack; at && at->frame->kind != FRAME_PYTHON && !setting;
         at = at->caller)
        setting = sign_at(at);
    gboolean waits_anyway = origin_is_barrier(origin) || origin->sends_objects;
    return setting == SETTING_BLOCKING_WAIT && waits_anyway ? 0 : setting;
}
