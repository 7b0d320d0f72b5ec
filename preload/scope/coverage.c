#include "scope/coverage.h"

#include "api/torch_symbols.h"
#include "core/compiler.h"
#include "core/config.h"
#include "core/exports.h"
#include "core/recorder.h"
#include "scope/events.h"

static atomic_bool driver_was_loaded;
/* A forked child inherits its parent's libraries, and perhaps a loader lock that stays held. */
static bool is_forked;

static const struct {
    const char *library;
    const char *symbols[2]; /* either will do */
    const char *purpose;
} hook_points[] = {
    {TORCH_CPU_LIBRARY, {TORCH_ENGINE_EXECUTE, TORCH_ENGINE_EXECUTE_FLAGGED}, "backward passes"},
    {TORCH_CPU_LIBRARY, {TORCH_ACCUMULATE_GRAD}, "gradient accumulation"},
    {TORCH_CPU_LIBRARY, {TORCH_RANGE_ENTER}, "the start of optimizer calls"},
    {TORCH_CPU_LIBRARY, {TORCH_RANGE_END}, "the end of optimizer calls"},
    {TORCH_C10_LIBRARY, {TORCH_REPORT_MEMORY}, "tensor allocations"},
};

static bool is_exported(const char *library, const char *symbol)
{
    return symbol && exports_find((struct export_query){.symbol = symbol, .soname = library});
}

static void check_hook_points(void)
{
    for (size_t i = 0; i < LENGTH(hook_points); i++) {
        const char *library = hook_points[i].library;
        if (exports_is_loaded(library) && !is_exported(library, hook_points[i].symbols[0]) &&
            !is_exported(library, hook_points[i].symbols[1]))
            recorder_note_gap(GAP_HOOK_POINT, hook_points[i].purpose);
    }
}

void coverage_check_null_device(void)
{
    const char *call = config.null_device ? config.null_device->unimplemented : NULL;
    if (call)
        recorder_note_gap(GAP_NULL_DEVICE_CALL, call);
}

void coverage_check_driver(void)
{
    if (is_forked || driver_was_loaded || events_saw_cuda_call())
        return;
    if (config.null_device ? config.null_device->driver_used : exports_is_loaded("libcuda.so.1"))
        driver_was_loaded = true;
}

void coverage_finish(void)
{
    coverage_check_driver();
    if (driver_was_loaded && !events_saw_cuda_call()) {
        recorder_note_gap(GAP_NO_CUDA_CALLS, "");
        recorder_flush();
    }
    coverage_check_null_device();
    if (recorder_has_trace() && !is_forked)
        check_hook_points();
}

void coverage_reset_after_fork(void)
{
    is_forked = true;
    driver_was_loaded = false;
}
