#include "charts/host_series.h"

#include <string.h>

guint doublings_to_fit(guint steps, guint columns)
{
    guint doublings = 0;
    while ((guint64)columns << doublings < steps)
        doublings++;
    return doublings;
}

static void add_to_sum(struct host_sum *sum, guint64 steps, const guint64 *part_ns)
{
    sum->steps += steps;
    for (guint part = 0; part < HOST_PART_COUNT; part++)
        sum->part_ns[part] += part_ns[part];
}

/* A pause on one rank makes the step as long on all of them. Waits count half, so that the rank
 * which paused is the one that is shown. */
static guint64 weight_of(const struct host_step *step)
{
    return step->step_ns - (step->part_ns[HOST_RANKS] + step->part_ns[HOST_GPU]) / 2;
}

static void merge_bar(struct host_bar *kept, const struct host_bar *other)
{
    struct host_sum sum = kept->sum;
    add_to_sum(&sum, other->sum.steps, other->sum.part_ns);
    if (!kept->step || weight_of(&other->longest) > weight_of(&kept->longest))
        *kept = *other;
    kept->sum = sum;
}

static void widen_bars(struct host_series *series)
{
    for (gsize i = 0; i < MOST_BARS / 2; i++) {
        struct host_bar bar = series->bars[2 * i];
        merge_bar(&bar, &series->bars[2 * i + 1]);
        series->bars[i] = bar;
    }
    memset(&series->bars[MOST_BARS / 2], 0, sizeof series->bars / 2);
    series->doublings++;
}

void host_series_add_rank(struct host_series *series, const struct rank *rank)
{
    if (!rank_has_host_time(rank))
        return;
    const struct host_time *host = &rank->timeline->host;
    series->steps = MAX(series->steps, host->steps->len);
    while (series->doublings < doublings_to_fit(series->steps, MOST_BARS))
        widen_bars(series);
    struct host_strip strip = {rank->process->rank,
                               .doublings = doublings_to_fit(host->steps->len, HOST_COLUMNS)};
    for (guint i = 0; i < host->steps->len; i++) {
        struct host_bar bar = {.longest = *host_step_at(host, i),
                               .step = i + 1,
                               .rank = rank->process->rank,
                               .kind = step_kind_of(&rank->steady, i)};
        if (bar.kind == STEP_STEADY) {
            add_to_sum(&bar.sum, 1, bar.longest.part_ns);
            add_to_sum(&strip.cells[i >> strip.doublings], 1, bar.longest.part_ns);
        }
        merge_bar(&series->bars[i >> series->doublings], &bar);
    }
    if (!series->strips)
        series->strips = g_array_new(FALSE, FALSE, sizeof strip);
    g_array_append_val(series->strips, strip);
}

void host_series_clear(struct host_series *series)
{
    g_clear_pointer(&series->strips, g_array_unref);
}

struct host_sum host_strip_cell(const struct host_strip *strip, guint doublings, guint column)
{
    struct host_sum sum = {0};
    for (guint i = 0; i < HOST_COLUMNS; i++)
        if (i >> (doublings - strip->doublings) == column)
            add_to_sum(&sum, strip->cells[i].steps, strip->cells[i].part_ns);
    return sum;
}
