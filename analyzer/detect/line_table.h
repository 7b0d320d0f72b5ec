/* Counts per step for each line of source, so that a count that rose can be traced to its line. */
#pragma once

#include "detect/counters.h"

/* Each figure is the worst rank's: the median over steady steps, or the mean if that tells more. */
struct line_row {
    const struct origin *origin;
    double per_step[COUNTER_COUNT];
};

/* From a location's frame to its struct line_row. */
GHashTable *line_table_new(void);
void line_table_add_rank(GHashTable *table, const struct rank *rank);
