/* The counts in a report: per step, per category and in the whole run. */
#pragma once

#include "classify/categories.h"
#include "rank/rank.h"
#include "tables/count_table.h"

struct counters {
    guint64 value[COUNTER_COUNT];
};

/* The mean and the two heaviest steady steps of one counter, which a median would hide. */
struct step_peaks {
    double mean, most, second_most;
    double saved;                       /* the part of the mean that checkpoints copy or gather */
    guint step_of_most, step_of_second; /* from 1; the earliest */
};

struct counts {
    gboolean is_missing[COUNTER_COUNT]; /* some rank's recorder did not count it */
    gboolean lacks_hooks;
    struct counters totals;   /* summed over ranks */
    struct counters per_step; /* the median over steady steps, of the worst rank */
    struct step_peaks step_peaks[COUNTER_COUNT];     /* of the rank with the highest mean */
    struct counters categories[MAX_CATEGORIES];      /* as per_step */
    struct counters category_totals[MAX_CATEGORIES]; /* tallied events are UNKNOWN */
};

/* Adds one more rank to `counts`, and returns that rank's own counts per step. It also fills
 * `spreads`, an array of COUNTER_COUNT. */
struct counters counts_add_rank(struct counts *counts, const struct rank *rank, guint categories,
                                struct spread *spreads);

/* Adds one event, as the per-step counts do. */
void counters_add(struct counters *counters, const struct event *event);
