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

void weigh_event(const struct event *event, guint64 amounts[WEIGHT_COUNT])
{
    struct counters counters = {0};
    counters_add(&counters, event);
    const guint64 *value = counters.value;
    amounts[WEIGHT_SYNCS] = value[COUNTER_SYNCS];
    amounts[WEIGHT_BLOCKED_NS] = value[COUNTER_BLOCKED_NS];
    amounts[WEIGHT_COPIED_BYTES] = value[COUNTER_H2D_BYTES] + value[COUNTER_D2H_BYTES];
    amounts[WEIGHT_COLLECTIVE_BYTES] = value[COUNTER_COLLECTIVE_BYTES];
    amounts[WEIGHT_LAUNCHES] = value[COUNTER_LAUNCHES];
    amounts[WEIGHT_TENSOR_BYTES] = value[COUNTER_TENSOR_BYTES];
    amounts[WEIGHT_HOST_ALLOCS] = value[COUNTER_HOST_ALLOCS];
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

/* `share` is what the event's step counts for; `examined_share` is 0 unless it was examined. */
static void add_event(StackTotals *totals, const struct event *event, double share,
                      double examined_share)
{
    guint64 amounts[WEIGHT_COUNT];
    weigh_event(event, amounts);
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        double part = (double)amounts[weight] * (weight < WEIGHT_LAUNCHES ? share : examined_share);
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
    if (steady->count > 0 && totals->steady_ranks++ == 0) {
        g_hash_table_remove_all(totals->index);
        g_ptr_array_set_size(totals->rows, 0);
    }
    guint examined = 0;
    for (guint step = 0; step < timeline->steps->len; step++)
        examined += steady_holds(steady, step) && timeline_step(timeline, step)->is_examined;
    double share = 1.0 / MAX(steady->count, 1);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        /* The tally of host allocations repeats what their samples say. */
        if (event->origin->is_exempt || event->record.kind == EVENT_HOST_ALLOC ||
            (steady->count > 0 && !steady_holds(steady, event->step)))
            continue;
        add_event(totals, event, share,
                  examined == 0                                       ? share
                  : timeline_step(timeline, event->step)->is_examined ? 1.0 / examined
                                                                      : 0);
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
