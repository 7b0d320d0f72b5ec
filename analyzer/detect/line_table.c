#include "detect/line_table.h"

/* One rank's figures for a line. */
struct tally {
    const struct origin *origin;
    guint step;
    struct counters this_step, total;
    struct sample samples[COUNTER_COUNT]; /* of the examined steps in which it is not 0 */
};

GHashTable *line_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void close_step(struct tally *tally, const Timeline *timeline)
{
    gboolean is_examined = timeline_step(timeline, tally->step)->is_examined;
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        guint64 value = tally->this_step.value[counter];
        if (!counter_needs_examined_step(counter))
            tally->total.value[counter] += value;
        else if (is_examined && value > 0)
            sample_add(&tally->samples[counter], value, 1);
    }
    tally->this_step = (struct counters){0};
}

static double per_step_of(struct tally *tally, enum counter counter, guint steps, guint examined)
{
    struct sample *sample = &tally->samples[counter];
    if (sample->size == 0)
        return (double)tally->total.value[counter] / steps;
    double mean = (double)(sample_mean(sample) * sample->size) / examined;
    sample_add(sample, 0, examined - sample->size);
    guint64 median = sample_median(sample);
    sample_clear(sample);
    return median > 0 ? (double)median : mean;
}

static void *entry_for(GHashTable *table, const struct origin *origin, gsize size)
{
    const struct origin **entry = g_hash_table_lookup(table, origin->location);
    if (!entry) {
        entry = g_malloc0(size);
        *entry = origin;
        g_hash_table_insert(table, (void *)origin->location, entry);
    }
    return entry;
}

void line_table_add_rank(GHashTable *table, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    g_autoptr(GHashTable) tallies = line_table_new();
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (!steady_holds(&rank->steady, event->step) || !event->stack ||
            event->origin->is_exempt || event_is_host_allocation(event))
            continue;
        struct tally *tally = entry_for(tallies, event->origin, sizeof *tally);
        if (tally->step != event->step)
            close_step(tally, timeline);
        tally->step = event->step;
        counters_add(&tally->this_step, event);
    }
    guint examined = 0;
    for (guint step = 0; step < timeline->steps->len; step++)
        examined += steady_holds(&rank->steady, step) && timeline_step(timeline, step)->is_examined;
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, tallies); g_hash_table_iter_next(&each, NULL, &value);) {
        struct tally *tally = value;
        struct line_row *row = entry_for(table, tally->origin, sizeof *row);
        close_step(tally, timeline);
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
            double own = per_step_of(tally, counter, rank->steady.count, examined);
            row->per_step[counter] = MAX(row->per_step[counter], own);
        }
    }
}
