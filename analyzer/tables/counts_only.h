/* What a report says of the steps after a trace reached --max-size. */
#pragma once

#include "tables/counters.h"

/* As in the JSON report. */
extern const char *const step_count_names[STEP_COUNTS];

/* The figures are one process's: the first whose blocking calls rose, or else the first to reach
 * the limit. */
struct counts_only {
    guint processes; /* that reached it. With none, the rest is zero. */
    int rank;
    guint64 from_step;                   /* these three count from 1 */
    guint64 rise_step, latest_rise_step; /* a rise began between these; 0 without one */
    guint64 steps;
    GArray *blocks; /* struct block_record, of which neighbours are merged if there are many */

    /* Blocking calls in a step. */
    guint64 usual_before, most_before, most_after;
    double mean_in_rise;

    /* The collectives that were called by ranks which reached the limit and never ended. If the job
     * hung, the rank with the fewest is the one that the others waited for. */
    struct unfinished_ranks {
        guint ranks;
        int rank_with_fewest;
        guint64 fewest, most;
    } unfinished;
};

/* Adds the rank's tail to the totals of `counts` too. */
void counts_only_add_rank(struct counts_only *all, const struct rank *rank, struct counts *counts);

void counts_only_add_notices(const struct counts_only *all, GPtrArray *notices);
void counts_only_clear(struct counts_only *all);
