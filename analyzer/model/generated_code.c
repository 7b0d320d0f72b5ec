#include "model/generated_code.h"

/* One file's part of the trace's generated lines. */
struct table {
    const struct trace_generated_line *lines;
    guint count;
};

static GHashTable *tables_by_file(const Trace *trace)
{
    GHashTable *tables = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct table *table = NULL;
    for (guint i = 0; i < trace->generated_lines->len; i++) {
        const struct trace_generated_line *line =
            &g_array_index(trace->generated_lines, struct trace_generated_line, i);
        if (!table || table->lines->file != line->file) {
            table = g_memdup2(&(struct table){line, 0}, sizeof *table);
            g_hash_table_insert(tables, (void *)line->file, table);
        }
        table->count++;
    }
    return tables;
}

/* The last that begins at or before `line`, or NULL. */
static const struct generated_line_record *record_for(const struct table *table, guint line)
{
    guint low = 0, high = table->count;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (table->lines[middle].record.first_line <= line)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &table->lines[low - 1].record : NULL;
}

/* Innermost first. None if a line has changed since Inductor cached the record. */
static GPtrArray *sources_of(const Trace *trace, const GPtrArray *named,
                             const struct generated_line_record *record)
{
    GPtrArray *frames = g_ptr_array_new();
    for (guint32 number = record->source; number && frames->len < TRACE_MAX_PYTHON_FRAMES;) {
        struct stack_record node = g_array_index(trace->stacks, struct stack_record, number);
        const GPtrArray *own = named->pdata[node.frame - 1];
        if (own->len > 0)
            g_ptr_array_add(frames, own->pdata[own->len - 1]);
        number = node.caller;
    }
    guint32 code = 0;
    for (guint i = frames->len; i-- > 0;) {
        const struct frame *frame = frames->pdata[i];
        code = trace_hash_code(code, frame->source ? frame->source : "");
    }
    if (code != record->code)
        g_ptr_array_set_size(frames, 0);
    return frames;
}

void generated_code_add_sources(const Trace *trace, GPtrArray *named)
{
    g_autoptr(GHashTable) tables = tables_by_file(trace);
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        const struct table *table = g_hash_table_lookup(tables, frame->file);
        const struct generated_line_record *record = table ? record_for(table, frame->line) : NULL;
        if (!record)
            continue;
        GPtrArray *frames = sources_of(trace, named, record);
        g_ptr_array_extend_and_steal(frames, named->pdata[i - 1]);
        named->pdata[i - 1] = frames;
    }
}
