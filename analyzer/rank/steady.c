#include "rank/steady.h"

enum {
    /* An optimizer call that ends at least one steady step in this many is part of the loop. */
    REGULAR_UPDATE_DIVISOR = 8,
};

static guint count_in(GHashTable *counts, const void *key)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(counts, key));
}

/* Returns the key's new count. */
static guint count_one(GHashTable *counts, const void *key)
{
    guint count = count_in(counts, key) + 1;
    g_hash_table_insert(counts, (void *)key, GUINT_TO_POINTER(count));
    return count;
}

static struct steady count_steps(struct steady steady)
{
    const Timeline *timeline = steady.timeline;
    guint steps = timeline->steps->len;
    steady.count_before = g_new0(guint, steps + 1);
    steady.count_by_update = g_hash_table_new(NULL, NULL);
    g_auto(Series) durations = {0};
    for (guint step = 0; step < steps; step++) {
        series_add(&durations, step, timeline_step(timeline, step)->duration_ns);
        if (steady_holds(&steady, step)) {
            steady.count++;
            steady.examined += timeline_step(timeline, step)->is_examined ? 1 : 0;
            count_one(steady.count_by_update, timeline_step(timeline, step)->update_site);
        }
        steady.count_before[step + 1] = steady.count;
        if (step >= steady.warm_up && timeline_step(timeline, step)->is_merged)
            steady.merged++;
    }
    steady.step_ns = steady_per_step(&steady, &durations);
    return steady;
}

static guint count_compiling(const Timeline *timeline, guint warm_up)
{
    guint compiling = 0, others = 0;
    for (guint i = warm_up; i < timeline->steps->len; i++) {
        const struct step *step = timeline_step(timeline, i);
        if (step->is_merged)
            continue;
        if (step->has_compile)
            compiling++;
        else
            others++;
    }
    return compiling <= others ? compiling : 0;
}

struct steady steady_after(const Timeline *timeline, guint warm_up)
{
    /* The steps before a CUDA graph's first replay run eagerly, so they are unlike the rest. */
    warm_up = MIN(MAX(warm_up, timeline->steps_to_first_replay), timeline->steps->len);
    return count_steps((struct steady){timeline, .warm_up = warm_up,
                                       .compiling = count_compiling(timeline, warm_up)});
}

struct steady steady_examined(const struct steady *steady)
{
    return count_steps((struct steady){steady->timeline, .is_only_examined = TRUE,
                                       .warm_up = steady->warm_up, .compiling = steady->compiling});
}

void steady_clear(struct steady *steady)
{
    g_clear_pointer(&steady->count_before, g_free);
    g_clear_pointer(&steady->count_by_update, g_hash_table_unref);
}

gboolean steady_is_warm_up(const struct steady *steady, guint step)
{
    return step < steady->warm_up ||
           (steady->compiling > 0 && step < steady->timeline->steps->len &&
            timeline_step(steady->timeline, step)->has_compile);
}

gboolean steady_holds(const struct steady *steady, guint step)
{
    if (steady_is_warm_up(steady, step) || step >= steady->timeline->steps->len)
        return FALSE;
    const struct step *own = timeline_step(steady->timeline, step);
    return !own->is_merged && (own->is_examined || !steady->is_only_examined);
}

guint steady_count_after(const struct steady *steady, guint step)
{
    return steady->count - steady->count_before[MIN(step + 1, steady->timeline->steps->len)];
}

/* One value for each steady step, zeros included. */
static struct sample sample_of(const struct steady *steady, const Series *series)
{
    struct sample values = {0};
    for (guint i = 0; i < series_length(series); i++)
        if (steady_holds(steady, series_point(series, i).step))
            sample_add(&values, series_point(series, i).value, 1);
    sample_add(&values, 0, steady->count - values.size);
    return values;
}

double steady_per_step(const struct steady *steady, const Series *series)
{
    double sum = 0;
    for (guint i = 0; i < series_length(series); i++)
        if (steady_covers(steady, series_point(series, i).step))
            sum += (double)series_point(series, i).value;
    if (steady->count == 0)
        return sum;
    double median = steady_spread(steady, series).usual;
    return median > 0 ? median : sum / steady->count;
}

struct spread steady_spread(const struct steady *steady, const Series *series)
{
    struct sample values = sample_of(steady, series);
    struct spread spread = sample_spread(&values);
    sample_clear(&values);
    return spread;
}

gboolean steady_is_regular(const struct steady *steady, const Series *series)
{
    g_autoptr(GHashTable) fired_by_update = g_hash_table_new(NULL, NULL);
    guint fired = 0;
    for (guint i = 0; i < series_length(series); i++) {
        guint step = series_point(series, i).step;
        if (!steady_holds(steady, step))
            continue;
        const struct stack *update = timeline_step(steady->timeline, step)->update_site;
        guint fired_in_update = count_one(fired_by_update, update);
        guint update_steps = count_in(steady->count_by_update, update);
        if (fired_in_update > 1 && update_steps >= steady->count / REGULAR_UPDATE_DIVISOR &&
            steady_is_half(fired_in_update, update_steps))
            return TRUE;
        fired++;
    }
    return steady_is_half(fired, steady->count);
}
