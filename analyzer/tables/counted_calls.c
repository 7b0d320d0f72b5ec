#include "tables/counted_calls.h"

#include "base/sample.h"
#include "base/text.h"
#include "rank/notices.h"

GArray *counted_calls_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct counted_calls));
}

static struct counted_calls *entry_named(GArray *all, const char *name)
{
    guint index = 0;
    name = g_intern_string(name);
    while (index < all->len && g_array_index(all, struct counted_calls, index).name != name)
        index++;
    if (index == all->len)
        g_array_append_vals(all, &(struct counted_calls){.name = name}, 1);
    return &g_array_index(all, struct counted_calls, index);
}

static guint64 median_per_pass(const struct rank *rank, const guint64 *by_pass)
{
    struct sample calls = {0};
    for (guint i = 0; i < rank->timeline->passes->len; i++)
        if (steady_covers(&rank->steady,
                          g_array_index(rank->timeline->passes, struct pass, i).step))
            sample_add(&calls, by_pass[i], 1);
    guint64 median = sample_median(&calls);
    sample_clear(&calls);
    return median;
}

static void add_function(struct counted_calls *entry, const struct rank *rank, guint function)
{
    const Timeline *timeline = rank->timeline;
    g_auto(Series) by_step = {0};
    g_autofree guint64 *by_pass = g_new0(guint64, timeline->passes->len + 1);
    for (guint i = 0; i < timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(timeline, i);
        const struct counted_tally_record *tally = &summary->record.counted_tally;
        if (summary->record.type != RECORD_COUNTED_TALLY || tally->function != function)
            continue;
        entry->total += tally->calls;
        series_add(&by_step, summary->step, tally->calls);
        if (summary->pass)
            by_pass[summary->pass - &g_array_index(timeline->passes, struct pass, 0)] +=
                tally->calls;
    }
    double per_step = steady_per_step(&rank->steady, &by_step);
    guint64 per_backward = median_per_pass(rank, by_pass);
    entry->per_step = MAX(entry->per_step, per_step);
    entry->spread = spread_worst(entry->spread, steady_spread(&rank->steady, &by_step));
    entry->per_backward = MAX(entry->per_backward, per_backward);
}

void counted_calls_add_rank(GArray *all, const struct rank *rank)
{
    for (guint function = 1; function < rank->trace->counted->len; function++) {
        struct counted_calls *entry =
            entry_named(all, g_array_index(rank->trace->counted, const char *, function));
        add_function(entry, rank, function);
        if (rank->trace->totals)
            entry->total += rank->trace->totals->counted_calls[function - 1];
        entry->is_missing |= trace_has_gap(rank->trace, GAP_COUNTED_CALLS);
    }
}

void counted_calls_add_notices(const GArray *all, GPtrArray *notices)
{
    for (guint i = 0; i < all->len; i++) {
        const struct counted_calls *entry = &g_array_index(all, struct counted_calls, i);
        if (entry->total == 0 && !entry->is_missing)
            notices_add(notices, NOTICE_NEVER_CALLED, entry->name);
    }
}

const struct counted_calls *counted_calls_named(const GArray *all, const char *name)
{
    for (guint i = 0; i < all->len; i++) {
        const struct counted_calls *entry = &g_array_index(all, struct counted_calls, i);
        if (g_ascii_strcasecmp(text_intern("%s", entry->name), text_intern("%s", name)) == 0 &&
            !entry->is_missing)
            return entry;
    }
    return NULL;
}
