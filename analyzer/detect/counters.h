/* The counts in a report: per step, per category and in the whole run. */
#pragma once

#include "base/sample.h"
#include "classify/rules.h"
#include "detect/rank.h"

enum counter {
    COUNTER_SYNCS, /* waits of every kind, but for those of background threads */
    COUNTER_H2D_COPIES,
    COUNTER_H2D_BYTES,
    COUNTER_D2H_COPIES,
    COUNTER_D2H_BYTES,
    COUNTER_D2D_COPIES,
    COUNTER_LAUNCHES,
    COUNTER_MEMSETS,
    COUNTER_TENSOR_ALLOCS,
    COUNTER_TENSOR_BYTES,
    COUNTER_DEVICE_ALLOCS,
    COUNTER_PINNED_ALLOCS,
    COUNTER_EVENTS,
    COUNTER_BLOCKED_NS,
    COUNTER_POLLED_SYNCS, /* these two divide the syncs between them */
    COUNTER_UNPOLLED_SYNCS,
    COUNTER_STALLS, /* the unpolled ones with GPU work queued since the last */
    COUNTER_BACKGROUND_SYNCS,
    /* Older traces do not have these. */
    COUNTER_CPU_TENSOR_ALLOCS,
    COUNTER_CPU_TENSOR_BYTES,
    COUNTER_HOST_ALLOCS,
    COUNTER_COLLECTIVES,
    COUNTER_COLLECTIVE_BYTES,
    COUNTER_CROSS_HOST_BYTES,
    COUNTER_COUNT
};

/* As in the JSON report. */
extern const char *const counter_names[COUNTER_COUNT];

struct counters {
    guint64 value[COUNTER_COUNT];
};

/* What a median does not show of one counter's steady steps. */
struct load {
    double mean, most, second_most;
    guint step_of_most, step_of_second; /* from 1; the earliest */
};

struct counts {
    gboolean is_missing[COUNTER_COUNT]; /* some rank's recorder did not count it */
    gboolean lacks_hooks;
    struct counters totals;               /* summed over ranks */
    struct counters per_step;             /* the median over steady steps, of the worst rank */
    struct spread spreads[COUNTER_COUNT]; /* of per_step */
    struct load loads[COUNTER_COUNT];     /* of the rank with the highest mean */
    struct counters categories[MAX_CATEGORIES];      /* as per_step */
    struct counters category_totals[MAX_CATEGORIES]; /* tallied events are UNKNOWN */
};

/* Folds one more rank into `counts`, and returns its own counts per step. */
struct counters counts_add_rank(struct counts *counts, const struct rank *rank,
                                guint category_count);

/* Adds one event, as the per-step counts do. */
void counters_add(struct counters *counters, const struct event *event);
