/* A job's figures step by step, in a fixed amount of memory however long or wide the job is. */
#pragma once

#include "tables/stack_totals.h"

/* A series is one of enum weight, or one of these, which are numbered after them and have no
 * categories. */
enum measure {
    SERIES_STEP_NS = WEIGHT_COUNT,
    SERIES_PEAK_BYTES,
    SERIES_LIVE_BYTES, /* when the step ends */
    SERIES_COUNT
};

enum step_kind {
    STEP_STEADY,
    STEP_WARM_UP,
    STEP_MERGED,
};

enum step_kind step_kind_of(const struct steady *steady, guint step);
const char *step_kind_name(enum step_kind kind);

enum {
    MOST_BARS = 256
};

/* Of all the steps and ranks that a bar covers, the one with the highest total: a mean would hide
 * a spike. */
struct bar {
    guint step; /* from 1; 0 if the bar is empty */
    int rank;
    enum step_kind kind;
    guint64 total;
    guint64 attributed; /* the sum of the categories: the rest had no stack */
    guint64 categories[MAX_CATEGORIES];
};

/* Zero it to start. */
struct step_series {
    guint steps;     /* of the longest rank */
    guint doublings; /* a bar covers 1 << doublings steps */
    struct bar bars[MOST_BARS][SERIES_COUNT];
};

void step_series_add_rank(struct step_series *series, const struct rank *rank);

guint step_series_bar_count(const struct step_series *series);
const char *series_name(guint series);
