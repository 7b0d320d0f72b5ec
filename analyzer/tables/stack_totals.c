#include "tables/stack_totals.h"

#include "tables/counters.h"

const char *const weight_names[WEIGHT_COUNT] = {
    [WEIGHT_SYNCS] = "syncs",
    [WEIGHT_BLOCKED_NS] = "blocked_ns",
    [WEIGHT_COPIED_BYTES] = "copied_bytes",
    [WEIGHT_COLLECTIVE_BYTES] = "collective_bytes",
    [WEIGHT_LAUNCHES] = "launches",
    [WEIGHT_TENSOR_BYTES] = "tensor_bytes",
    [WEIGHT_HOST_ALLOCS] = "host_allocs",
};

/* The count that each weight comes from. Downloads are added to the copied bytes as well. */
static const enum counter weight_counters[WEIGHT_COUNT] = {
    [WEIGHT_SYNCS] = COUNTER_SYNCS,
    [WEIGHT_BLOCKED_NS] = COUNTER_BLOCKED_NS,
    [WEIGHT_COPIED_BYTES] = COUNTER_H2D_BYTES,
    [WEIGHT_COLLECTIVE_BYTES] = COUNTER_COLLECTIVE_BYTES,
    [WEIGHT_LAUNCHES] = COUNTER_LAUNCHES,
    [WEIGHT_TENSOR_BYTES] = COUNTER_TENSOR_BYTES,
    [WEIGHT_HOST_ALLOCS] = COUNTER_HOST_ALLOCS,
};

void weigh_event(const struct event *event, guint64 amounts[WEIGHT_COUNT])
{
    struct counters counters = {0};
    counters_add(&counters, event);
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
        amounts[weight] = counters.value[weight_counters[weight]];
    amounts[WEIGHT_COPIED_BYTES] += counters.value[COUNTER_D2H_BYTES];
}

static guint hash_row(const void *key)
{
    const struct stack_total *row = key;
    return g_direct_hash(row->stack) * 31 + row->category;
}

static gboolean same_row(const void *left, const void *right)
{
    const struct stack_total *a = left;
    const struct stack_total *b = right;
    return a->stack == b->stack && a->category == b->category;
}

StackTotals *stack_totals_new(void)
{
    StackTotals *totals = g_new0(StackTotals, 1);
    totals->rows = g_ptr_array_new_with_free_func(g_free);
    totals->index = g_hash_table_new(hash_row, same_row);
    return totals;
}

void stack_totals_free(StackTotals *totals)
{
    g_hash_table_unref(totals->index);
    g_ptr_array_unref(totals->rows);
    g_free(totals);
}

static struct stack_total *row_for(StackTotals *totals, const struct event *event)
{
    const struct stack_total key = {event->stack, event->origin->category, {0}};
    struct stack_total *row = g_hash_table_lookup(totals->index, &key);
    if (!row) {
        row = g_memdup2(&key, sizeof key);
        g_hash_table_add(totals->index, row);
        g_ptr_array_add(totals->rows, row);
    }
    return row;
}

/* What a step counts for in the mean per step. A weight that has stacks only in examined steps is
 * the mean of those, if there are any. */
static double share_of_step(const struct steady *steady, guint step, enum weight weight)
{
    if (steady->examined == 0 || !count_table[weight_counters[weight]].needs_examined_step)
        return 1.0 / MAX(steady->count, 1);
    return timeline_step(steady->timeline, step)->is_examined ? 1.0 / steady->examined : 0;
}

static void add_event(StackTotals *totals, const struct steady *steady, const struct event *event)
{
    guint64 amounts[WEIGHT_COUNT];
    weigh_event(event, amounts);
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        double part = (double)amounts[weight] * share_of_step(steady, event->step, weight);
        if (part > 0)
            row_for(totals, event)->weights[weight] += part;
    }
}

void stack_totals_add_rank(StackTotals *totals, const struct rank *rank)
{
    const struct steady *steady = &rank->steady;
    const Timeline *timeline = rank->timeline;
    if (steady->count == 0 && totals->steady_ranks > 0)
        return;
    /* The first rank with steady steps replaces the sums of those without. */
    if (steady->count > 0 && totals->steady_ranks++ == 0) {
        g_hash_table_remove_all(totals->index);
        g_ptr_array_set_size(totals->rows, 0);
    }
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        /* The tally of host allocations repeats what their samples say. */
        if (!event->origin->is_exempt && event->record.kind != EVENT_HOST_ALLOC &&
            steady_covers(steady, event->step))
            add_event(totals, steady, event);
    }
}

void stack_totals_settle(StackTotals *totals)
{
    for (guint i = 0; i < totals->rows->len; i++) {
        struct stack_total *row = totals->rows->pdata[i];
        for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
            row->weights[weight] /= MAX(totals->steady_ranks, 1);
    }
}
