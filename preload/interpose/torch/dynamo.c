/* Where torch.compile passes through PyTorch's C++.
 *
 * Dynamo times each compile with a wait counter, and names a range after each compiled function
 * that it runs, even with no profiler. So nothing is registered with Dynamo or changed in it, and a
 * job that does not compile pays nothing. */
#include <string.h>

#include "api/torch_symbols.h"
#include "base/config.h"
#include "interpose/torch/optimizer_calls.h"
#include "interpose/watch/collector.h"
#include "loader/forward.h"
#include "python/python_api.h"
#include "stack/stack.h"
#include "track/compile/compiled_runs.h"
#include "track/compile/dynamo_records.h"
#include "track/compile/dynamo_text.h"
#include "track/compile/first_optimizer.h"
#include "track/compile/generated_lines.h"
#include "track/events/events.h"
#include "track/events/settings.h"
#include "track/gpu_times/gpu_times.h"
#include "track/host/host_allocs.h"
#include "track/host/host_clock.h"
#include "write/recorder.h"

#define REGION_PREFIX "Torch-Compiled Region: "
#define PYTHON_USAGE "python."
#define OPTIMIZER_USAGE PYTHON_USAGE "optimizer"

/* A libstdc++ std::string_view. */
struct cxx_view {
    size_t size;
    const char *data;
};

/* A std::variant of a name and an operator's schema. */
struct range_name {
    struct cxx_view text;
    bool is_schema;
};

/* All handles of one name point to the same counter. */
struct counter_handle {
    const void *counter;
};

typedef void counter_new_fn(struct counter_handle *handle, struct cxx_view name);
typedef void *counter_start_fn(void *result, struct counter_handle *handle);
typedef void counter_stop_fn(struct counter_handle *handle, const void *contexts);
typedef void range_begin_fn(void *range, struct range_name name, int64_t sequence);
typedef void log_usage_fn(const struct cxx_string *event);

EXPORT counter_new_fn counter_new __asm__(TORCH_COUNTER_NEW);
EXPORT counter_start_fn counter_start __asm__(TORCH_COUNTER_START);
EXPORT counter_stop_fn counter_stop __asm__(TORCH_COUNTER_STOP);
EXPORT range_begin_fn range_begin __asm__(TORCH_RANGE_BEGIN);
EXPORT log_usage_fn log_usage __asm__(TORCH_LOG_USAGE);

/* The first times the compile of a function. The second times all of the compiler's work. */
static const void *_Atomic function_counter, *_Atomic work_counter;

/* The thread's outermost compile. */
static THREAD_LOCAL struct {
    unsigned depth;
    bool is_recorded, is_of_function;
    uint64_t time_ns;
    struct dynamo_start start;
    struct host_scope scope;
} compile;

static bool view_is(struct cxx_view view, const char *text)
{
    return view.size == strlen(text) && memcmp(view.data, text, view.size) == 0;
}

static bool is_compilers(const struct counter_handle *handle)
{
    return handle->counter == function_counter || handle->counter == work_counter;
}

static bool can_read_python(void)
{
    if (!recorder_enter())
        return false;
    bool can_read = python_api_bind() && python_runtime()->is_initialized() && py.holds_gil();
    recorder_leave();
    return can_read;
}

/* The rest of the step is examined, so that the compiler's own launches can be told from the
 * job's. Its millions of host allocations get no stacks, which would fill the trace. */
static void begin_compile(bool is_of_function)
{
    compile.is_recorded = !recorder_only_counts() && recorder_enter();
    if (!compile.is_recorded)
        return;
    events_examine_compile();
    gpu_times_note_slowed();
    host_allocs_pause_sampling(true);
    compile.time_ns = elapsed_ns();
    compile.scope = host_clock_enter(HOST_COMPILE, compile.time_ns);
    recorder_leave();
    compile.is_of_function = is_of_function && can_read_python();
    if (compile.is_of_function)
        compile.start = dynamo_records_begin();
}

static void end_compile(void)
{
    host_allocs_pause_sampling(false);
    host_clock_leave(&compile.scope, elapsed_ns());
    bool reads_python = compile.is_of_function && py.holds_gil();
    if (recorder_enter()) {
        struct compile_record record = {compile.time_ns, elapsed_ns() - compile.time_ns,
                                        .stack = stack_capture(NULL)};
        if (reads_python)
            dynamo_records_write(&compile.start, record);
        else
            recorder_define(0, RECORD_COMPILE, &record, sizeof record, NULL);
        recorder_leave();
    }
    if (reads_python && compile.start.code)
        optimizer_calls_note_compile(dynamo_records_latest_id(), compile.start.code);
    if (reads_python)
        dynamo_records_release(&compile.start);
    if (can_read_python() && recorder_enter()) {
        generated_lines_write();
        recorder_leave();
    }
}

void counter_new(struct counter_handle *handle, struct cxx_view name)
{
    static struct forward forward = {.symbol = TORCH_COUNTER_NEW, .library = TORCH_C10_LIBRARY};
    ((counter_new_fn *)forward_required(&forward))(handle, name);
    if (view_is(name, "pytorch.wait_counter.entire_forward_compile"))
        function_counter = handle->counter;
    else if (view_is(name, "pytorch.wait_counter.dynamo_compile"))
        work_counter = handle->counter;
}

void *counter_start(void *result, struct counter_handle *handle)
{
    static struct forward forward = {.symbol = TORCH_COUNTER_START, .library = TORCH_C10_LIBRARY};
    ((counter_start_fn *)forward_required(&forward))(result, handle);
    if (is_compilers(handle) && compile.depth++ == 0)
        begin_compile(handle->counter == function_counter);
    return result;
}

void counter_stop(struct counter_handle *handle, const void *contexts)
{
    static struct forward forward = {.symbol = TORCH_COUNTER_STOP, .library = TORCH_C10_LIBRARY};
    ((counter_stop_fn *)forward_required(&forward))(handle, contexts);
    if (is_compilers(handle) && compile.depth > 0 && --compile.depth == 0 && compile.is_recorded)
        end_compile();
}

void range_begin(void *range, struct range_name name, int64_t sequence)
{
    static struct forward forward = {.symbol = TORCH_RANGE_BEGIN, .library = TORCH_CPU_LIBRARY};
    size_t prefix = strlen(REGION_PREFIX);
    if (!name.is_schema && name.text.size > prefix &&
        memcmp(name.text.data, REGION_PREFIX, prefix) == 0) {
        struct compile_id id = dynamo_text_id(name.text.data + prefix, name.text.size - prefix);
        compiled_runs_add(id);
        optimizer_calls_begin_region(id, range);
    }
    ((range_begin_fn *)forward_required(&forward))(range, name, sequence);
}

void log_usage(const struct cxx_string *event)
{
    static struct forward forward = {.symbol = TORCH_LOG_USAGE, .library = TORCH_C10_LIBRARY};
    ((log_usage_fn *)forward_required(&forward))(event);
    /* These come from Python, once each, as when the first module is made. */
    if (strncmp(event->data, PYTHON_USAGE, strlen(PYTHON_USAGE)) == 0 && can_read_python())
        collector_watch();
    if (!view_is((struct cxx_view){event->size, event->data}, OPTIMIZER_USAGE))
        return;
    if (can_read_python())
        first_optimizer_note();
    if (recorder_enter()) {
        settings_set(SETTING_FIRST_OPTIMIZER, SETTING_ON);
        recorder_leave();
    }
}
