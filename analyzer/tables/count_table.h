/* Every count, declared once. Reports, exports, baselines, the config and the docs' list all come
 * from this table, so a new count is a name here and a row in count_table.c. */
#pragma once

#include "base/sample.h"

enum counter {
    /* Sums of events, which a struct counters holds. */
    COUNTER_SYNCS,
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
    COUNTER_POLLED_SYNCS,
    COUNTER_UNPOLLED_SYNCS,
    COUNTER_STALLS,
    COUNTER_BACKGROUND_SYNCS,
    /* Older traces do not have these. */
    COUNTER_CPU_TENSOR_ALLOCS,
    COUNTER_CPU_TENSOR_BYTES,
    COUNTER_HOST_ALLOCS,
    COUNTER_COLLECTIVES,
    COUNTER_COLLECTIVE_BYTES,
    COUNTER_CROSS_HOST_BYTES,
    COUNTER_COUNT,

    /* The rest are worked out in figures.c. */
    COUNTER_OUTSIDE_STALLS = COUNTER_COUNT,
    COUNTER_LOOPED_LAUNCHES,
    COUNTER_HOOK_CALLS,
    COUNTER_HOOK_ALLOCS,
    COUNTER_STEADY_PEAK_BYTES,
    COUNTER_PEAK_BYTES,
    COUNTER_RESERVED_BYTES,
    COUNTER_STEP_MS,
    COUNTER_BLOCKED_MS,
    COUNTER_GPU_IDLE_MS,
    COUNTER_PARAMETERS,
    COUNTER_PARAMETER_TENSORS,
    COUNTER_INPUT_SIZE,
    COUNTER_BACKWARD_PASSES,
    COUNT_TABLE_SIZE
};

enum unit {
    UNIT_CALLS,
    UNIT_BYTES,
    UNIT_MILLISECONDS,
};

/* What the gate does with a count, unless the config has a tolerance for it. */
enum policy {
    POLICY_NONE,     /* it is only in reports and exports */
    POLICY_BY_CAUSE, /* a rise fails, and is judged line by line */
    POLICY_SAME_JOB, /* a rise past the tolerance fails, while the job is the same */
    POLICY_JOB,      /* it says what the job is */
    POLICY_SHOWN,    /* a change is shown */
    POLICY_COUNT
};

/* A count may rise by its share of the baseline's, and then by the amount. */
struct tolerance {
    double share, amount;
};

struct count_kind {
    const char *name;
    const char *description;
    enum unit unit;
    enum policy policy;
    struct tolerance tolerance;
    const char *fix;    /* for a rise, or NULL */
    gboolean is_of_run; /* and not per step */
    gboolean wobbles;   /* from run to run, so a baseline keeps two digits of it */
    gboolean has_mean;  /* a baseline keeps that too, and each line's part */
};

extern const struct count_kind count_table[COUNT_TABLE_SIZE];

/* The name must be one of the table's. */
enum counter count_named(const char *name);

/* Whether a baseline has it for each rank, and not only for the worst. */
gboolean count_is_kept_by_rank(enum counter count);

const char *count_fix(enum counter count);

/* The wider count that this one is a part of, or else itself. It has each line's share, and a
 * tolerance for it stands for both. */
enum counter count_whole(enum counter count);

/* The sum of events that the gate reads for a count, or COUNTER_COUNT if it is not one. */
enum counter count_source(enum counter count);

/* 1 if `now` is above `before` by more than the tolerance, -1 if it is below, else 0. */
int spread_compare(struct spread before, struct spread now, struct tolerance tolerance);

/* Both are interned: "3", "1.5 KB", or "7 (5 to 9)" for a count that varies; and "any rise fails".
 */
const char *spread_text(enum unit unit, struct spread spread);
const char *policy_text(enum counter count);
