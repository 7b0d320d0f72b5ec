#include "tables/memory_levels.h"

enum {
    QUARTERS = 4
};

GArray *levels_of_steady_steps(const struct rank *rank, guint pool)
{
    GArray *levels = g_array_new(FALSE, FALSE, sizeof(struct level));
    for (guint i = 0; i < rank->timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(rank->timeline, i);
        const struct memory_record *memory = summary_of_pool(summary, pool);
        if (!memory || !steady_holds(&rank->steady, summary->step))
            continue;
        if (levels->len == 0 ||
            g_array_index(levels, struct level, levels->len - 1).step != summary->step)
            g_array_set_size(levels, levels->len + 1);
        g_array_index(levels, struct level, levels->len - 1) =
            (struct level){summary->step, memory->live_bytes};
    }
    return levels;
}

/* It goes by each quarter's lowest level, because batches vary in size, and a buffer that is
 * flushed now and then comes back down. */
static gboolean lows_rise(struct span span)
{
    guint64 previous = 0;
    for (guint quarter = 0; quarter < QUARTERS; quarter++) {
        guint64 low = G_MAXUINT64;
        for (guint i = quarter * span.count / QUARTERS; i < (quarter + 1) * span.count / QUARTERS;
             i++)
            low = MIN(low, span.levels[i].bytes);
        if (quarter > 0 && low <= previous)
            return FALSE;
        previous = low;
    }
    return TRUE;
}

/* A bounded buffer fills up: it then makes no new high for much longer than ever before. */
static gboolean has_levelled_off(struct span span)
{
    guint highest = 0, longest_pause = 1;
    for (guint i = 1; i < span.count; i++) {
        if (span.levels[i].bytes > span.levels[highest].bytes) {
            longest_pause = MAX(longest_pause, i - highest);
            highest = i;
        }
    }
    return span.count - 1 - highest > 2 * longest_pause;
}

gboolean levels_keep_rising(struct span span)
{
    return span.count >= LEVELS_FOR_A_TREND && lows_rise(span) && !has_levelled_off(span);
}

guint levels_count_changes(struct span span, gboolean upwards)
{
    guint count = 0;
    for (guint i = 1; i < span.count; i++)
        count += upwards ? span.levels[i].bytes > span.levels[i - 1].bytes
                         : span.levels[i].bytes < span.levels[i - 1].bytes;
    return count;
}
