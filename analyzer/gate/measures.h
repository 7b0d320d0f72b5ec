/* The figures of a whole step that the gate compares, and how strictly. */
#pragma once

#include "detect/analysis.h"

enum measure {
    MEASURE_SYNCS,
    MEASURE_H2D_COPIES,
    MEASURE_D2H_COPIES,
    MEASURE_D2D_COPIES,
    MEASURE_COLLECTIVES,
    MEASURE_COLLECTIVE_BYTES,
    MEASURE_CROSS_HOST_BYTES,
    MEASURE_LAUNCHES,
    MEASURE_MEMSETS,
    MEASURE_TENSOR_ALLOCS,
    MEASURE_HOOK_CALLS,
    MEASURE_HOOK_ALLOCS,
    MEASURE_HOST_ALLOCS,
    MEASURE_CPU_TENSOR_ALLOCS,
    MEASURE_PEAK_BYTES,
    MEASURE_H2D_BYTES,
    MEASURE_D2H_BYTES,
    MEASURE_STALLS,
    MEASURE_POLLED_SYNCS,
    MEASURE_DEVICE_ALLOCS,
    MEASURE_PINNED_ALLOCS,
    MEASURE_RESERVED_BYTES,
    MEASURE_STEP_MS,
    MEASURE_BLOCKED_MS,
    MEASURE_GPU_IDLE_MS,
    MEASURE_COUNT
};

enum unit {
    UNIT_CALLS,
    UNIT_BYTES,
    UNIT_MILLISECONDS,
};

/* A figure may rise by its share of the baseline's, and then by the amount. */
struct tolerance {
    double share, amount;
    gboolean is_off; /* it is shown, and never fails */
};

struct measure_kind {
    const char *name;
    enum counter counter; /* COUNTER_COUNT if it is not one */
    enum unit unit;
    struct tolerance tolerance;
    gboolean wobbles;  /* so a baseline keeps two digits of it */
    gboolean is_exact; /* a count of events, which is also kept for each function and as a mean */
    gboolean is_peak;  /* of the whole run, not per step */
};

extern const struct measure_kind measures[MEASURE_COUNT];

/* FALSE if the recording does not have it. */
gboolean measure_of(const Analysis *analysis, enum measure measure, struct spread *value);

/* The same for the usual step's part in one category. */
gboolean measure_in_category(const Analysis *analysis, enum measure measure, guint category,
                             double *value);

/* 1 if `now` is above `before` by more than the tolerance, -1 if it is below, else 0. */
int spread_compare(struct spread before, struct spread now, struct tolerance tolerance);

/* New strings: "3", "1.5 KB", and for a count that varies, "7 (5 to 9)". */
char *unit_text(enum unit unit, double value);
char *spread_text(enum unit unit, struct spread spread);
