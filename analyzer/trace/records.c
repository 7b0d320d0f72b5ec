#include "trace/records.h"

#include <string.h>

struct record {
    enum record_type type;
    union {
        guint8 bytes[sizeof(struct block_record)]; /* the largest */
        struct block_record block;
        struct process_record process;
        struct native_frame_record native;
        struct python_frame_record python;
        struct stack_record stack;
        struct event_record event;
        struct tally_record tally;
        struct gap_record gap;
        struct end_record end;
        struct hook_record hook;
        struct group_record group;
        struct hook_call_record hook_call;
        struct hook_tally_record hook_tally;
        struct hook_scan_record hook_scan;
        struct memory_record memory;
        struct job_record job;
        struct counted_tally_record counted_tally;
        struct null_device_record null_device;
        struct gpu_work_record gpu_work;
        struct gpu_window_record gpu_window;
        struct profile_record profile;
    };
    const char *strings[TRACE_MAX_STRINGS];
};

/* With the depths in trace_format.h, these keep a report's time in bounds. A recorder stays under
 * them. */
enum {
    MAX_HOOKS = 1024,
    MAX_GAPS = 256,
    MAX_EVENTS = G_MAXINT,
};

static gboolean is_within(Trace *trace, guint count, guint most, const char *what)
{
    if (count > most)
        trace->passed_limit = (struct trace_limit){most, what};
    return count <= most;
}

static gboolean decode(const char *start, struct record_header header, struct record *record)
{
    if (header.size < sizeof header + header.fixed_size)
        return FALSE;
    const char *at = start + sizeof header;
    const char *end = start + header.size;
    record->type = header.type;
    memset(record->bytes, 0, sizeof record->bytes);
    memcpy(record->bytes, at, MIN(header.fixed_size, sizeof record->bytes));
    at += header.fixed_size;
    for (size_t i = 0; i < TRACE_MAX_STRINGS; i++) {
        const char *terminator = at < end ? memchr(at, '\0', (size_t)(end - at)) : NULL;
        record->strings[i] = terminator ? at : "";
        at = terminator ? terminator + 1 : end;
    }
    return TRUE;
}

static gboolean add_frame(Trace *trace, const struct record *record)
{
    struct trace_frame frame = {.type = record->type,
                                .file = record->strings[0],
                                .function = record->strings[1],
                                .library = record->strings[2]};
    if (record->type == RECORD_NATIVE_FRAME) {
        frame.module = record->native.module;
        frame.address = record->native.address;
        frame.line = record->native.line;
    } else if (record->type == RECORD_PYTHON_FRAME) {
        frame.line = record->python.line;
    } else {
        frame.function = frame.file;
        frame.file = "";
    }
    if (frame.module >= trace->modules->len)
        return FALSE;
    g_array_append_val(trace->frames, frame);
    return TRUE;
}

static gboolean add_stack(struct loader *loader, struct stack_record stack)
{
    Trace *trace = loader->trace;
    if (stack.frame == 0 || stack.frame >= trace->frames->len || stack.caller >= trace->stacks->len)
        return FALSE;
    guint depth = g_array_index(loader->depths, guint, stack.caller) + 1;
    if (!is_within(trace, depth, TRACE_MAX_DEPTH, "frames in a stack"))
        return FALSE;
    g_array_append_val(loader->depths, depth);
    g_array_append_val(trace->stacks, stack);
    return TRUE;
}

static gboolean add_event(Trace *trace, const struct record *record)
{
    struct trace_event event = {.record = record->event, .count = 1};
    guint32 kind = event.record.kind;
    if (record->type == RECORD_TALLY) {
        kind = record->tally.kind;
        event = (struct trace_event){
            {.kind = (guint16)kind, .amount = record->tally.amount}, record->tally.count, TRUE};
    }
    if (event.record.stack >= trace->stacks->len || event.record.hook >= trace->hooks->len)
        return FALSE;
    if (kind == EVENT_COLLECTIVE && event.record.collective.group >= trace->groups->len)
        return FALSE;
    if ((kind == EVENT_COPY_D2H || kind == EVENT_LAUNCH) &&
        event.record.cause >= trace->causes->len)
        return FALSE;
    /* Kinds that a later recorder added are skipped, like its record types. */
    if (kind > 0 && kind < EVENT_KIND_COUNT)
        g_array_append_val(trace->events, event);
    return TRUE;
}

static gboolean add_gap(Trace *trace, const struct record *record)
{
    if (!is_within(trace, trace->gaps->len + 1, MAX_GAPS, "gaps"))
        return FALSE;
    g_array_append_vals(trace->gaps, &(struct trace_gap){record->gap.kind, record->strings[0]}, 1);
    return TRUE;
}

static gboolean add_counted(Trace *trace, const char *name)
{
    if (!is_within(trace, trace->counted->len, TRACE_MAX_COUNTED, "counted functions"))
        return FALSE;
    g_array_append_val(trace->counted, name);
    return TRUE;
}

static gboolean names_one(guint32 number, const GArray *array)
{
    return number > 0 && number < array->len;
}

static gboolean add_hook(Trace *trace, struct hook_record hook)
{
    if (!names_one(hook.function, trace->stacks) ||
        !is_within(trace, trace->hooks->len, MAX_HOOKS, "hooks"))
        return FALSE;
    hook.kind = hook.kind < HOOK_KIND_COUNT ? hook.kind : 0;
    g_array_append_val(trace->hooks, hook);
    return TRUE;
}

static gboolean add_hook_call(struct loader *loader, struct hook_call_record call)
{
    Trace *trace = loader->trace;
    if (!names_one(call.hook, trace->hooks) || !names_one(call.function, trace->stacks) ||
        call.caller >= trace->hook_calls->len ||
        (call.caller ? !names_one(call.call_site, trace->stacks) : call.call_site != 0))
        return FALSE;
    guint depth = g_array_index(loader->call_depths, guint, call.caller) + 1;
    if (!is_within(trace, depth, TRACE_MAX_CALL_DEPTH, "nested calls in a hook"))
        return FALSE;
    g_array_append_val(loader->call_depths, depth);
    g_array_append_val(trace->hook_calls, call);
    return TRUE;
}

static gboolean add_summary(Trace *trace, const struct record *record)
{
    struct trace_summary summary = {.type = record->type, .position = trace->events->len};
    gboolean is_valid;
    if (record->type == RECORD_HOOK_TALLY) {
        summary.hook_tally = record->hook_tally;
        is_valid = names_one(summary.hook_tally.hook, trace->hooks);
    } else if (record->type == RECORD_HOOK_SCAN) {
        summary.hook_scan = record->hook_scan;
        is_valid = names_one(summary.hook_scan.call, trace->hook_calls);
    } else if (record->type == RECORD_MEMORY) {
        summary.memory = record->memory;
        is_valid = summary.memory.pool < POOL_COUNT;
    } else if (record->type == RECORD_JOB) {
        summary.job = record->job;
        is_valid = TRUE;
    } else {
        summary.counted_tally = record->counted_tally;
        is_valid = names_one(summary.counted_tally.function, trace->counted);
    }
    if (is_valid)
        g_array_append_val(trace->summaries, summary);
    return is_valid;
}

static gboolean add_gpu_work(Trace *trace, struct gpu_work_record work)
{
    if (work.name >= trace->gpu_names->len || work.stack >= trace->stacks->len ||
        work.start_ns > G_MAXINT64 || work.duration_ns > G_MAXINT64 - work.start_ns ||
        !is_within(trace, trace->gpu_work->len + 1, MAX_EVENTS, "kernels and copies"))
        return FALSE;
    if (work.kind > 0 && work.kind < GPU_WORK_KIND_COUNT)
        g_array_append_val(trace->gpu_work, work);
    return TRUE;
}

static gboolean add_gpu_window(Trace *trace, struct gpu_window_record window)
{
    if (window.begin_ns > window.end_ns || window.end_ns > G_MAXINT64)
        return FALSE;
    g_array_append_val(trace->gpu_windows, window);
    return TRUE;
}

static gboolean add_group(Trace *trace, struct trace_group group)
{
    if (group.record.parent >= trace->groups->len)
        return FALSE;
    g_array_append_val(trace->groups, group);
    return TRUE;
}

static void add_process(Trace *trace, const struct record *record)
{
    trace->process = record->process;
    trace->host = record->strings[0];
    trace->working_directory = record->strings[1];
    trace->program = record->strings[2];
    trace->step_at = record->strings[3];
}

static gboolean add_record(struct loader *loader, const struct record *record)
{
    Trace *trace = loader->trace;
    if ((record->type == RECORD_PROCESS) == (trace->host != NULL))
        return FALSE; /* it comes first, and once */
    switch (record->type) {
    case RECORD_PROCESS:
        add_process(trace, record);
        return TRUE;
    case RECORD_MODULE:
        g_array_append_vals(trace->modules,
                            &(struct trace_module){record->strings[0], record->strings[1]}, 1);
        return TRUE;
    case RECORD_NATIVE_FRAME:
    case RECORD_PYTHON_FRAME:
    case RECORD_CALL_FRAME:
        return add_frame(trace, record);
    case RECORD_STACK:
        return add_stack(loader, record->stack);
    case RECORD_EVENT:
    case RECORD_TALLY:
        return is_within(trace, trace->events->len + 1, MAX_EVENTS, "events") &&
               add_event(trace, record);
    case RECORD_GAP:
        return add_gap(trace, record);
    case RECORD_HOOK:
        return add_hook(trace, record->hook);
    case RECORD_HOOK_CALL:
        return add_hook_call(loader, record->hook_call);
    case RECORD_GROUP:
        return add_group(trace, (struct trace_group){record->group, record->strings[0]});
    case RECORD_COUNTED:
        return add_counted(trace, record->strings[0]);
    case RECORD_HOOK_TALLY:
    case RECORD_HOOK_SCAN:
    case RECORD_MEMORY:
    case RECORD_JOB:
    case RECORD_COUNTED_TALLY:
        return add_summary(trace, record);
    case RECORD_CAUSE:
        g_array_append_vals(trace->causes, &record->strings[0], 1);
        return TRUE;
    case RECORD_NULL_DEVICE:
        trace->values =
            record->null_device.values < VALUES_COUNT ? record->null_device.values : VALUES_ZEROS;
        trace->gpu = record->strings[0];
        return TRUE;
    case RECORD_GPU_NAME:
        g_array_append_vals(trace->gpu_names, &record->strings[0], 1);
        return TRUE;
    case RECORD_GPU_WORK:
        return add_gpu_work(trace, record->gpu_work);
    case RECORD_GPU_WINDOW:
        return add_gpu_window(trace, record->gpu_window);
    case RECORD_PROFILE:
        trace->profile = record->profile;
        return TRUE;
    case RECORD_BLOCK:
        g_array_append_val(trace->blocks, record->block);
        return trace->totals != NULL;
    case RECORD_PADDING:
    case RECORD_TOTALS:
        return TRUE;
    case RECORD_END:
    case RECORD_TAIL_END:
        trace->exit_status = record->end.exit_status;
        return TRUE;
    }
    return record->type != 0;
}

static gboolean add_totals(Trace *trace, const char *bytes, size_t size)
{
    if (trace->totals)
        return FALSE;
    trace->totals = g_new0(struct totals_record, 1);
    memcpy(trace->totals, bytes, MIN(size, sizeof *trace->totals));
    return TRUE;
}

gboolean records_add(struct loader *loader, const char *start, struct record_header header)
{
    struct record record;
    return decode(start, header, &record) && add_record(loader, &record) &&
           (header.type != RECORD_TOTALS ||
            add_totals(loader->trace, start + sizeof header, header.size - sizeof header));
}
