/* Folds what ranks have in common, so that those that differ stand out. */
#pragma once

#include "detect/finding.h"
#include "tables/counters.h"

/* Returns one finding for each site, the worst rank's, with the one to fix first at the front. */
GArray *fold_findings(GArray *findings, gboolean is_on_gpu);

struct rank_counters {
    int rank;
    struct counters per_step;
};

/* Ranks whose count per step is not that of most. */
struct outlier {
    enum counter counter;
    guint64 value, usual;
    const char *ranks; /* interned */
};

/* From an array of struct rank_counters, to one of struct outlier. */
GArray *find_outliers(const GArray *ranks);
