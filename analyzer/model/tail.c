#include "model/tail.h"

#include "model/roster.h"

/* A process may be killed after it writes a block and before it removes that block from its totals,
 * so the same steps may come twice. */
static void add_if_new(GArray *blocks, const struct block_record *block)
{
    struct block_record *last =
        blocks->len ? &g_array_index(blocks, struct block_record, blocks->len - 1) : NULL;
    if (block->steps == 0 || (last && block->first_step < last->first_step + last->steps))
        return;
    if (last && blocks_are_one_run(last, block))
        block_merge(last, block);
    else
        g_array_append_vals(blocks, block, 1);
}

GArray *tail_blocks(const Trace *trace)
{
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(struct block_record));
    if (!trace->totals)
        return blocks;
    for (guint i = 0; i < trace->blocks->len; i++)
        add_if_new(blocks, &g_array_index(trace->blocks, struct block_record, i));
    add_if_new(blocks, &trace->totals->open);
    add_if_new(blocks, &trace->totals->latest);
    return blocks;
}

guint64 tail_steps(const Trace *trace)
{
    return trace->totals ? trace->totals->latest.first_step + trace->totals->latest.steps : 0;
}

/* A tail does not record what a wait was for, so every wait is given as WAIT_DEVICE. */
static struct host_wait wait_of_row(const Trace *trace, const struct total_row *row)
{
    const struct event_record record = {.kind = row->kind, .flags = row->flags};
    gboolean has_sort =
        trace->process.flags & PROCESS_SEES_ALL_WAITS && row->kind != EVENT_COLLECTIVE;
    enum wait_sort sort = has_sort ? row->operation : trace_wait_sort(&record, FALSE);
    return (struct host_wait){.kind = sort == WAIT_SORT_NONE ? WAIT_NONE : WAIT_DEVICE,
                              .after_work = sort == WAIT_SORT_STALL,
                              .is_background = sort == WAIT_SORT_BACKGROUND,
                              .depends_on_timing = sort == WAIT_SORT_POLLED};
}

gboolean tail_event(const Trace *trace, const struct total_row *row,
                    const struct membership *memberships, guint membership_count,
                    struct event *event)
{
    *event = (struct event){{.kind = row->kind,
                             .flags = row->flags,
                             .amount = row->amount,
                             .duration_ns = row->duration_ns,
                             .collective = {.group = row->group, .operation = row->operation},
                             .peer = row->peer},
                            .count = row->count,
                            .is_tally = true};
    event->wait = wait_of_row(trace, row);
    if (row->kind == EVENT_COLLECTIVE && row->group > 0 && row->group < membership_count)
        event->membership = &memberships[row->group];
    return trace_knows_event_kind(row->kind);
}
