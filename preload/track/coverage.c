#include "track/coverage.h"

#include "api/gloo_calls.h"
#include "api/torch_settings.h"
#include "base/compiler.h"
#include "base/config.h"
#include "loader/elf_object.h"
#include "loader/exports.h"
#include "track/cuda/null_device.h"
#include "track/events/events.h"
#include "track/host/counted_calls.h"
#include "track/host/host_allocs.h"
#include "write/recorder.h"

static atomic_bool driver_was_loaded;
/* A forked child inherits its parent's libraries, and perhaps a loader lock that stays held. */
static bool is_forked;

// clang-format off
static const struct {
    const char *library;
    const char *only_if;    /* NULL, or a symbol without which there is nothing to miss */
    const char *symbols[2]; /* either will do */
    const char *purpose;
} hook_points[] = {
    {TORCH_CPU_LIBRARY, NULL, {TORCH_ENGINE_EXECUTE, TORCH_ENGINE_EXECUTE_FLAGGED}, "backward passes"},
    {TORCH_CPU_LIBRARY, NULL, {TORCH_ACCUMULATE_GRAD}, "gradient accumulation"},
    {TORCH_CPU_LIBRARY, NULL, {TORCH_RANGE_ENTER}, "the start of optimizer calls"},
    {TORCH_CPU_LIBRARY, NULL, {TORCH_RANGE_END}, "the end of optimizer calls"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_DDP, {TORCH_DDP_HOOK}, "DDP's hooks"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_DDP, {TORCH_DDP_FINALIZE}, "the end of DDP's pass"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_DDP, {TORCH_DDP_MARK_READY}, "DDP's unused parameters"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_GLOO, {GLOO_ALL_REDUCE}, "gloo's all-reduce"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_GLOO, {GLOO_ALL_GATHER_SINGLE, GLOO_ALL_GATHER_BASE}, "gloo's all-gather"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_GLOO, {TORCH_GET_NUMEL}, "the sizes of gloo's collectives"},
    {TORCH_CPU_LIBRARY, TORCH_HAS_GLOO, {TORCH_GET_TYPE}, "the types of gloo's collectives"},
    {TORCH_C10_LIBRARY, NULL, {TORCH_REPORT_MEMORY}, "tensor allocations"},
    {TORCH_C10_LIBRARY, NULL, {TORCH_ALLOC_CPU}, "CPU tensor allocations"},
};
// clang-format on

static bool is_exported(const char *library, const char *symbol)
{
    return symbol && exports_find((struct export_query){.symbol = symbol, .soname = library});
}

void coverage_check_hook_points(void)
{
    static atomic_bool is_checked;
    if (is_forked || atomic_exchange(&is_checked, true))
        return;
    for (size_t i = 0; i < LENGTH(hook_points); i++) {
        const char *library = hook_points[i].library;
        const char *only_if = hook_points[i].only_if;
        bool applies = only_if ? is_exported(library, only_if) : elf_find(library, NULL);
        if (applies && !is_exported(library, hook_points[i].symbols[0]) &&
            !is_exported(library, hook_points[i].symbols[1]))
            recorder_note_gap(GAP_HOOK_POINT, hook_points[i].purpose);
    }
}

static void check_counting(void)
{
    if (!host_allocs_were_seen())
        recorder_note_gap(GAP_HOST_ALLOCS, "");
    if (config.counted_were_dropped)
        recorder_note_gap(GAP_COUNTED_CALLS, VARIABLE_COUNT " takes at most 16 names of 511 bytes");
    if (config.counted_count > 0 && !counted_calls_began())
        recorder_note_gap(GAP_COUNTED_CALLS,
                          "this is no supported Python, started from its own command line");
}

void coverage_check_driver(void)
{
    if (is_forked || driver_was_loaded || events_saw_cuda_call())
        return;
    if (config.null_device ? config.null_device->driver_used : elf_find("libcuda.so.1", NULL))
        driver_was_loaded = true;
}

void coverage_finish_without_loader(void)
{
    null_device_describe();
    if (recorder_has_trace())
        check_counting();
}

void coverage_finish(void)
{
    coverage_check_driver();
    if (driver_was_loaded && !events_saw_cuda_call()) {
        recorder_note_gap(GAP_NO_CUDA_CALLS, "");
        recorder_flush();
    }
    coverage_finish_without_loader();
    if (recorder_has_trace())
        coverage_check_hook_points();
}

void coverage_reset_after_fork(void)
{
    is_forked = true;
    driver_was_loaded = false;
}
