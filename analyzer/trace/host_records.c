#include "trace/record.h"

static gboolean add_pile(Trace *trace, struct pile_record pile)
{
    if (pile.stack >= trace->stacks->len)
        return FALSE;
    g_array_append_vals(trace->piles, &(struct trace_pile){pile, trace->events->len}, 1);
    return TRUE;
}

static gboolean add_host_span(Trace *trace, struct host_span_record span)
{
    if (span.stack >= trace->stacks->len || span.nested_ns > span.duration_ns ||
        span.time_ns > G_MAXINT64 || span.duration_ns > G_MAXINT64 - span.time_ns)
        return FALSE;
    if (span.part < HOST_PART_COUNT && span.cause > 0 && span.cause < SPAN_CAUSE_COUNT)
        g_array_append_vals(
            trace->host_spans,
            &(struct trace_host_span){span, trace->events->len, trace->loaders->len - 1}, 1);
    return TRUE;
}

/* A walk of a kind that this reader does not know is passed over. */
static gboolean add_walk(Trace *trace, struct walk_record walk)
{
    if (trace->stretches->len == 0 || !is_defined(walk.stack, trace->stacks) ||
        !is_defined(walk.function, trace->stacks) || walk.runs == 0)
        return FALSE;
    if (walk.kind > 0 && walk.kind < SCAN_KIND_COUNT)
        g_array_append_vals(trace->walks, &(struct trace_walk){walk, trace->stretches->len - 1}, 1);
    return TRUE;
}

gboolean host_records_add(Trace *trace, const struct record *record)
{
    switch (record->type) {
    case RECORD_HOST_SPAN:
        return add_host_span(trace, record->fixed.host_span);
    case RECORD_WALK:
        return add_walk(trace, record->fixed.walk);
    case RECORD_PILE:
        return add_pile(trace, record->fixed.pile);
    case RECORD_HOST_TIME:
        g_array_append_vals(trace->host_times,
                            &(struct trace_host_time){record->fixed.host_time, trace->events->len},
                            1);
        return TRUE;
    case RECORD_LOADER:
        g_array_append_vals(trace->loaders,
                            &(struct trace_loader){record->fixed.loader, record->strings[0]}, 1);
        return TRUE;
    case RECORD_STRETCH:
        g_array_append_val(trace->stretches, record->fixed.stretch);
        return TRUE;
    default:
        g_assert_not_reached();
    }
}
