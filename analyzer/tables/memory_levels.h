/* How much device memory is live at the end of each steady step. */
#pragma once

#include "rank/rank.h"

enum {
    LEVELS_FOR_A_TREND = 8
};

struct level {
    guint step;
    guint64 bytes;
};

/* A run of steady steps that lasts to the end. */
struct span {
    const struct level *levels;
    guint count;
};

/* NULL unless the summary is a record of that pool's memory. */
static inline const struct memory_record *summary_of_pool(const struct summary *summary, guint pool)
{
    const struct trace_summary *record = &summary->record;
    return record->type == RECORD_MEMORY && record->memory.pool == pool ? &record->memory : NULL;
}

/* An array of struct level. */
GArray *levels_of_steady_steps(const struct rank *rank, guint pool);

/* Whether the lowest level rises in each quarter of the span, and has not levelled off. */
gboolean levels_keep_rising(struct span span);

/* The steps that end higher than the one before, or lower. */
guint levels_count_changes(struct span span, gboolean upwards);
