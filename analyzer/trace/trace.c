#include "trace/trace.h"

#include <string.h>

#include "base/error.h"

struct record {
    enum record_type type;
    union {
        guint8 bytes[UINT8_MAX];
        struct process_record process;
        struct native_frame_record native;
        struct python_frame_record python;
        struct stack_record stack;
        struct event_record event;
        struct tally_record tally;
        struct gap_record gap;
        struct end_record end;
    };
    const char *strings[TRACE_MAX_STRINGS];
};

struct loader {
    Trace *trace;
    GArray *depths; /* guint, for each stack */
};

static gboolean decode(const char *start, struct record_header header, struct record *record)
{
    if (header.size < sizeof header + header.fixed_size)
        return FALSE;
    const char *at = start + sizeof header;
    const char *end = start + header.size;
    record->type = header.type;
    memset(record->bytes, 0, sizeof record->bytes);
    memcpy(record->bytes, at, header.fixed_size);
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
    struct trace_frame frame = {.type = record->type, .file = "", .function = record->strings[0]};
    if (record->type == RECORD_NATIVE_FRAME) {
        frame.module = record->native.module;
        frame.address = record->native.address;
    } else if (record->type == RECORD_PYTHON_FRAME) {
        frame.line = record->python.line;
        frame.file = record->strings[0];
        frame.function = record->strings[1];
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
    if (depth > TRACE_MAX_DEPTH)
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
    if (event.record.stack >= trace->stacks->len)
        return FALSE;
    /* Kinds that a later recorder added are skipped, like its record types. */
    if (kind > 0 && kind < EVENT_KIND_COUNT)
        g_array_append_val(trace->events, event);
    return TRUE;
}

static gboolean add_record(struct loader *loader, const struct record *record)
{
    Trace *trace = loader->trace;
    if ((record->type == RECORD_PROCESS) == (trace->host != NULL))
        return FALSE; /* it comes first, and once */
    switch (record->type) {
    case RECORD_PROCESS:
        trace->process = record->process;
        trace->host = record->strings[0];
        trace->working_directory = record->strings[1];
        trace->program = record->strings[2];
        trace->step_at = record->strings[3];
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
        return add_event(trace, record);
    case RECORD_GAP:
        g_array_append_vals(trace->gaps, &(struct trace_gap){record->gap.kind, record->strings[0]},
                            1);
        return TRUE;
    case RECORD_END:
        trace->exit_status = record->end.exit_status;
        return TRUE;
    }
    return record->type != 0;
}

static enum trace_ending read_records(struct loader *loader, const char *data, gsize size)
{
    Trace *trace = loader->trace;
    while (trace->whole_bytes < size) {
        struct record_header header;
        struct record record;
        gsize left = size - trace->whole_bytes;
        if (left < sizeof header)
            return TRACE_TRUNCATED;
        memcpy(&header, data + trace->whole_bytes, sizeof header);
        if (header.size > left)
            return TRACE_TRUNCATED;
        if (!decode(data + trace->whole_bytes, header, &record) || !add_record(loader, &record))
            return TRACE_DAMAGED;
        trace->whole_bytes += header.size;
        if (record.type == RECORD_END)
            return trace->whole_bytes == size ? TRACE_FINISHED : TRACE_DAMAGED;
    }
    return TRACE_UNFINISHED;
}

static gboolean read_header(Trace *trace, const char *data, gsize size, GError **error)
{
    struct trace_header header;
    if (size == 0)
        return fail(error, "%s is empty", trace->name);
    if (memcmp(data, TRACE_MAGIC, MIN(size, sizeof header.magic)) != 0)
        return fail(error, "%s is not a stalltrace trace", trace->name);
    if (size < sizeof header)
        return fail(error, "%s is truncated inside its header", trace->name);
    memcpy(&header, data, sizeof header);
    if (header.version > TRACE_VERSION)
        return fail(error,
                    "%s has format version %u, which is newer than this stalltrace reads (%d): "
                    "upgrade stalltrace",
                    trace->name, header.version, TRACE_VERSION);
    if (header.version == 0 || header.size < sizeof header || header.size > size)
        return fail(error, "%s has a damaged header", trace->name);
    trace->whole_bytes = header.size;
    return TRUE;
}

static GArray *numbered_array(guint element_size)
{
    return g_array_set_size(g_array_new(FALSE, TRUE, element_size), 1);
}

Trace *trace_load(const char *path, GError **error)
{
    g_autoptr(Trace) trace = g_new0(Trace, 1);
    trace->name = g_path_get_basename(path);
    trace->modules = numbered_array(sizeof(struct trace_module));
    trace->frames = numbered_array(sizeof(struct trace_frame));
    trace->stacks = numbered_array(sizeof(struct stack_record));
    trace->events = g_array_new(FALSE, FALSE, sizeof(struct trace_event));
    trace->gaps = g_array_new(FALSE, FALSE, sizeof(struct trace_gap));
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        fail(error, "%s is not a regular file", trace->name);
        return NULL;
    }
    trace->file = g_mapped_file_new(path, FALSE, error);
    if (!trace->file)
        return NULL;
    const char *data = g_mapped_file_get_contents(trace->file);
    gsize size = g_mapped_file_get_length(trace->file);
    if (!read_header(trace, data, size, error))
        return NULL;

    g_autoptr(GArray) depths = numbered_array(sizeof(guint));
    trace->ending = read_records(&(struct loader){trace, depths}, data, size);
    if (!trace->host) {
        fail(error, "%s is %s before its first record", trace->name,
             trace->ending == TRACE_DAMAGED ? "damaged" : "truncated");
        return NULL;
    }
    return g_steal_pointer(&trace);
}

void trace_free(Trace *trace)
{
    if (trace->file)
        g_mapped_file_unref(trace->file);
    g_array_unref(trace->modules);
    g_array_unref(trace->frames);
    g_array_unref(trace->stacks);
    g_array_unref(trace->events);
    g_array_unref(trace->gaps);
    g_free(trace->name);
    g_free(trace);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

GPtrArray *trace_list(const char *directory, GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    if (!listing)
        return NULL;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, TRACE_SUFFIX))
            g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}
