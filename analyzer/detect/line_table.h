/* Counts per step for each function, so that a count that rose can be laid at a function's door. */
#pragma once

#include "detect/counters.h"

struct function_row {
    const struct frame *location; /* any of its lines */
    struct counters per_step;     /* the median of examined steady steps, of the worst rank */
    const struct origin *busiest[COUNTER_COUNT]; /* the line that adds the most, or NULL */
};

/* A set of struct function_row. */
GHashTable *function_table_new(void);
void function_table_add_rank(GHashTable *table, const struct rank *rank);
