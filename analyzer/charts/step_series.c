#include "charts/step_series.h"

#include <string.h>

#include "model/memory.h"
#include "tables/memory_levels.h"

const char *series_name(guint series)
{
    static const char *const names[] = {[SERIES_STEP_NS] = "step_ns",
                                        [SERIES_PEAK_BYTES] = "peak_bytes",
                                        [SERIES_LIVE_BYTES] = "live_bytes"};
    return series < WEIGHT_COUNT ? weight_names[series] : names[series];
}

guint step_series_bar_count(const struct step_series *series)
{
    return series->steps ? ((series->steps - 1) >> series->doublings) + 1 : 0;
}

/* Of two steps with equal totals, it keeps the one with more of its total in categories. */
static void keep_higher(struct bar *kept, const struct bar *others)
{
    for (guint i = 0; i < SERIES_COUNT; i++) {
        const struct bar *other = &others[i];
        if (!kept[i].step || other->total > kept[i].total ||
            (other->total == kept[i].total && other->attributed > kept[i].attributed))
            kept[i] = *other;
    }
}

static void widen_bars(struct step_series *series)
{
    for (gsize i = 0; i < MOST_BARS / 2; i++) {
        memmove(series->bars[i], series->bars[2 * i], sizeof series->bars[i]);
        keep_higher(series->bars[i], series->bars[2 * i + 1]);
    }
    memset(series->bars[MOST_BARS / 2], 0, sizeof series->bars / 2);
    series->doublings++;
}

static void add_event(struct bar *bars, const struct event *event)
{
    /* Host allocations are taken from their tally, which is exact, and not from samples. */
    if (event->origin->is_exempt || event->record.kind == EVENT_HOST_SAMPLE)
        return;
    guint64 amounts[WEIGHT_COUNT];
    weigh_event(event, amounts);
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++) {
        bars[weight].total += amounts[weight];
        if (event->is_tally)
            continue;
        bars[weight].attributed += amounts[weight];
        bars[weight].categories[event->origin->category] += amounts[weight];
    }
}

static void read_memory(const Timeline *timeline, guint64 *peak, guint64 *live)
{
    guint pool = memory_fullest_pool(timeline).pool;
    for (guint i = 0; i < timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(timeline, i);
        const struct memory_record *memory = summary_of_pool(summary, pool);
        if (!memory)
            continue;
        peak[summary->step] = MAX(peak[summary->step], memory->peak_bytes);
        live[summary->step] = memory->live_bytes;
    }
}

const char *step_kind_name(enum step_kind kind)
{
    static const char *const names[] = {
        [STEP_STEADY] = "steady", [STEP_WARM_UP] = "warm-up", [STEP_MERGED] = "merged"};
    return names[kind];
}

enum step_kind step_kind_of(const struct steady *steady, guint step)
{
    if (steady_holds(steady, step))
        return STEP_STEADY;
    return steady_is_warm_up(steady, step) ? STEP_WARM_UP : STEP_MERGED;
}

void step_series_add_rank(struct step_series *series, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    series->steps = MAX(series->steps, timeline->steps->len);
    while (step_series_bar_count(series) > MOST_BARS)
        widen_bars(series);
    g_autofree guint64 *peak = g_new0(guint64, timeline->steps->len + 1);
    g_autofree guint64 *live = g_new0(guint64, timeline->steps->len + 1);
    read_memory(timeline, peak, live);
    for (guint step = 0, next = 0; step < timeline->steps->len; step++) {
        struct bar bars[SERIES_COUNT];
        for (guint i = 0; i < SERIES_COUNT; i++)
            bars[i] = (struct bar){step + 1, rank->process->rank,
                                   .kind = step_kind_of(&rank->steady, step)};
        for (; next < timeline->events->len && timeline_event(timeline, next)->step <= step; next++)
            add_event(bars, timeline_event(timeline, next));
        bars[SERIES_STEP_NS].total = timeline_step(timeline, step)->duration_ns;
        bars[SERIES_PEAK_BYTES].total = peak[step];
        bars[SERIES_LIVE_BYTES].total = live[step];
        keep_higher(series->bars[step >> series->doublings], bars);
    }
}
