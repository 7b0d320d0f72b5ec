/* Finds the ranks whose counts differ from the others'. */
#pragma once

#include "tables/counters.h"

struct rank_counters {
    int rank;
    struct counters per_step;
};

/* The ranks that share a count per step which is not the most common one. */
struct outlier {
    enum counter counter;
    guint64 value, usual;
    const char *ranks; /* interned */
};

/* From an array of struct rank_counters, to one of struct outlier. */
GArray *find_outliers(const GArray *ranks);
