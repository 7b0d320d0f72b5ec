#include "tables/counters.h"

#include "base/sample.h"
#include "classify/origin.h"
#include "model/collectives.h"

enum {
    NONE = COUNTER_COUNT
};

/* The counters that each kind of event adds its number and its amount to. Kinds that are not listed
 * are marks, or work that did not run. The amount of a host sample is a number of allocations. */
static const struct {
    gboolean is_work;
    int count;
    int amount;
} counted[EVENT_KIND_COUNT] = {
    [EVENT_COPY_H2D] = {TRUE, COUNTER_H2D_COPIES, COUNTER_H2D_BYTES},
    [EVENT_COPY_D2H] = {TRUE, COUNTER_D2H_COPIES, COUNTER_D2H_BYTES},
    [EVENT_COPY_D2D] = {TRUE, COUNTER_D2D_COPIES, NONE},
    [EVENT_COPY_H2H] = {TRUE, NONE, NONE},
    [EVENT_COPY_UNKNOWN] = {TRUE, NONE, NONE},
    [EVENT_SYNC_STREAM] = {TRUE, NONE, NONE},
    [EVENT_SYNC_DEVICE] = {TRUE, NONE, NONE},
    [EVENT_SYNC_EVENT] = {TRUE, NONE, NONE},
    [EVENT_QUERY_LOOP] = {TRUE, NONE, NONE},
    [EVENT_LAUNCH] = {TRUE, COUNTER_LAUNCHES, NONE},
    [EVENT_MEMSET] = {TRUE, COUNTER_MEMSETS, NONE},
    [EVENT_DEVICE_ALLOC] = {TRUE, COUNTER_DEVICE_ALLOCS, NONE},
    [EVENT_DEVICE_FREE] = {TRUE, NONE, NONE},
    [EVENT_POOL_ALLOC] = {TRUE, COUNTER_DEVICE_ALLOCS, NONE},
    [EVENT_POOL_FREE] = {TRUE, NONE, NONE},
    [EVENT_PINNED_ALLOC] = {TRUE, COUNTER_PINNED_ALLOCS, NONE},
    [EVENT_PINNED_FREE] = {TRUE, NONE, NONE},
    [EVENT_TENSOR_ALLOC] = {TRUE, COUNTER_TENSOR_ALLOCS, COUNTER_TENSOR_BYTES},
    [EVENT_CPU_TENSOR_ALLOC] = {TRUE, COUNTER_CPU_TENSOR_ALLOCS, COUNTER_CPU_TENSOR_BYTES},
    [EVENT_HOST_ALLOC] = {TRUE, COUNTER_HOST_ALLOCS, NONE},
    [EVENT_HOST_SAMPLE] = {TRUE, NONE, COUNTER_HOST_ALLOCS},
    [EVENT_COLLECTIVE] = {TRUE, COUNTER_COLLECTIVES, COUNTER_COLLECTIVE_BYTES},
};

static void add_wait(struct counters *counters, const struct event *event)
{
    const struct host_wait *wait = &event->wait;
    if (wait->is_background) {
        counters->value[COUNTER_BACKGROUND_SYNCS] += event->count;
        return;
    }
    enum counter by_timing =
        wait->depends_on_timing ? COUNTER_POLLED_SYNCS : COUNTER_UNPOLLED_SYNCS;
    counters->value[COUNTER_SYNCS] += event->count;
    counters->value[by_timing] += event->count;
    counters->value[COUNTER_STALLS] += wait_is_stall(wait) ? event->count : 0;
    counters->value[COUNTER_BLOCKED_NS] += event->record.duration_ns;
}

void counters_add(struct counters *counters, const struct event *event)
{
    guint kind = event->record.kind;
    if (!counted[kind].is_work || event->failed)
        return;
    if (event->membership)
        counters->value[COUNTER_CROSS_HOST_BYTES] += collective_traffic(event).far;
    if (!event_is_host_allocation(event) && kind != EVENT_COLLECTIVE)
        counters->value[COUNTER_EVENTS] += event->count;
    if (counted[kind].count != NONE)
        counters->value[counted[kind].count] += event->count;
    if (counted[kind].amount != NONE)
        counters->value[counted[kind].amount] += event->record.amount;
    if (event->wait.kind)
        add_wait(counters, event);
}

/* Host allocations are in the trace twice. Their tally is exact, so it goes to the whole. Their
 * samples have stacks, so they go to a category. */
static void count_event(struct counters *whole, struct counters *category,
                        const struct event *event)
{
    if (event->record.kind != EVENT_HOST_SAMPLE)
        counters_add(whole, event);
    if (event->record.kind != EVENT_HOST_ALLOC)
        counters_add(category, event);
}

static void note_missing(struct counts *counts, const struct rank *rank)
{
    counts->lacks_hooks |= !(rank->trace->process.flags & PROCESS_SEES_HOST_WORK);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        counts->is_missing[counter] |=
            !evidence_covers(rank->coverage.whole, count_table[counter].needs);
}

/* The counts of one category, or of the whole step, in this step and in all earlier ones. */
struct row {
    struct counters this_step;
    struct sample samples[COUNTER_COUNT];
};

static void close_step(struct row *row, gboolean has_all_stacks)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (has_all_stacks || !count_table[counter].needs_examined_step)
            sample_add(&row->samples[counter], row->this_step.value[counter], 1);
    row->this_step = (struct counters){0};
}

/* Adds one step. `mean` and `saved` are sums until counts_add_rank divides them. */
static void add_step_peaks(struct step_peaks *step_peaks, const struct counters *counters,
                           const struct counters *by_checkpoints, guint step)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        struct step_peaks *peaks = &step_peaks[counter];
        double value = (double)counters->value[counter];
        peaks->saved += (double)by_checkpoints->value[counter];
        peaks->mean += value;
        if (value > peaks->most) {
            peaks->second_most = peaks->most;
            peaks->step_of_second = peaks->step_of_most;
            peaks->most = value;
            peaks->step_of_most = step;
        } else if (value > peaks->second_most) {
            peaks->second_most = value;
            peaks->step_of_second = step;
        }
    }
}

/* Empties the row's samples. A category's host allocations are estimates, so they take the mean. */
static void keep_worst(struct counters *worst, struct row *row, gboolean is_category)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        gboolean is_sampled = is_category && counter == COUNTER_HOST_ALLOCS;
        guint64 usual = is_sampled ? sample_mean(&row->samples[counter])
                                   : sample_median(&row->samples[counter]);
        worst->value[counter] = MAX(worst->value[counter], usual);
        sample_clear(&row->samples[counter]);
    }
}

struct counters counts_add_rank(struct counts *counts, const struct rank *rank, guint categories,
                                struct spread *spreads)
{
    const struct steady *steady = &rank->steady;
    const Timeline *timeline = steady->timeline;
    g_autofree struct row *rows = g_new0(struct row, categories + 1);
    struct row *whole = &rows[categories];
    struct step_peaks step_peaks[COUNTER_COUNT] = {0};
    struct counters by_checkpoints = {0};
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        guint own = event->origin->category;
        count_event(&counts->totals, &counts->category_totals[own], event);
        if (!steady_holds(steady, event->step))
            continue;
        if (!event->origin->is_exempt)
            count_event(&whole->this_step, &rows[own].this_step, event);
        if (event->origin->saves_checkpoint && !event->origin->is_exempt &&
            (event_is_host_copy(event) || event->record.kind == EVENT_COLLECTIVE))
            counters_add(&by_checkpoints, event);
        if (i + 1 < timeline->events->len && timeline_event(timeline, i + 1)->step == event->step)
            continue;
        for (guint category = 0; category < categories; category++)
            close_step(&rows[category],
                       steady->examined == 0 || timeline_step(timeline, event->step)->is_examined);
        add_step_peaks(step_peaks, &whole->this_step, &by_checkpoints, event->step + 1);
        by_checkpoints = (struct counters){0};
        close_step(whole, TRUE);
    }
    for (guint category = 0; category < categories; category++)
        keep_worst(&counts->categories[category], &rows[category], TRUE);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        spreads[counter] = sample_spread(&whole->samples[counter]);
        step_peaks[counter].mean /= MAX(steady->count, 1);
        step_peaks[counter].saved /= MAX(steady->count, 1);
        if (step_peaks[counter].mean > counts->step_peaks[counter].mean)
            counts->step_peaks[counter] = step_peaks[counter];
    }
    struct counters own = {0};
    keep_worst(&own, whole, FALSE);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        counts->per_step.value[counter] = MAX(counts->per_step.value[counter], own.value[counter]);
    note_missing(counts, rank);
    return own;
}
