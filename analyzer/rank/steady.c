#include "rank/steady.h"

enum {
    /* An update that ends this share of the steps is part of the loop. */
    REGULAR_UPDATE_DIVISOR = 8,
};

struct steady steady_after(const Timeline *timeline, guint warm_up)
{
    /* The eager steps before a capture say nothing of the loop that replays it. */
    warm_up = MAX(warm_up, timeline->steps_to_first_replay);
    struct steady steady = {.timeline = timeline, .warm_up = MIN(warm_up, timeline->steps->len)};
    for (guint step = steady.warm_up; step < timeline->steps->len; step++)
        ++*(timeline_step(timeline, step)->is_merged ? &steady.merged : &steady.count);
    return steady;
}

gboolean steady_holds(const struct steady *steady, guint step)
{
    return step >= steady->warm_up && step < steady->timeline->steps->len &&
           !timeline_step(steady->timeline, step)->is_merged;
}

guint64 *steady_new_series(const struct steady *steady)
{
    return g_new0(guint64, steady->timeline->steps->len + 1);
}

double steady_per_step(const struct steady *steady, const guint64 *series)
{
    struct sample values = {0};
    double sum = 0;
    for (guint step = 0; step <= steady->timeline->steps->len; step++) {
        if (steady->count > 0 && !steady_holds(steady, step))
            continue;
        sample_add(&values, series[step], 1);
        sum += (double)series[step];
    }
    guint64 median = sample_median(&values);
    sample_clear(&values);
    if (steady->count == 0)
        return sum;
    return median > 0 ? (double)median : sum / steady->count;
}

struct spread steady_spread(const struct steady *steady, const guint64 *series)
{
    struct sample values = {0};
    for (guint step = 0; step < steady->timeline->steps->len; step++)
        sample_add(&values, series[step], steady_holds(steady, step) ? 1 : 0);
    struct spread spread = sample_spread(&values);
    sample_clear(&values);
    return spread;
}

double steady_step_ns(const struct steady *steady)
{
    g_autofree guint64 *series = steady_new_series(steady);
    for (guint step = 0; step < steady->timeline->steps->len; step++)
        series[step] = timeline_step(steady->timeline, step)->duration_ns;
    return steady_per_step(steady, series);
}

struct update {
    guint steps;
    guint fired;
};

gboolean steady_is_regular(const struct steady *steady, const guint64 *series)
{
    g_autoptr(GHashTable) updates = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    guint fired = 0;
    for (guint step = 0; step < steady->timeline->steps->len; step++) {
        if (!steady_holds(steady, step))
            continue;
        void *site = (void *)timeline_step(steady->timeline, step)->update_site;
        struct update *update = g_hash_table_lookup(updates, site);
        if (!update)
            g_hash_table_insert(updates, site, update = g_new0(struct update, 1));
        update->steps++;
        update->fired += series[step] > 0;
        fired += series[step] > 0;
    }
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, updates); g_hash_table_iter_next(&each, NULL, &value);) {
        const struct update *update = value;
        if (update->fired > 1 && update->steps >= steady->count / REGULAR_UPDATE_DIVISOR &&
            steady_is_half(update->fired, update->steps))
            return TRUE;
    }
    return steady_is_half(fired, steady->count);
}
