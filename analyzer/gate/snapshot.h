/* What the gate knows of a run: the part that a baseline file keeps. It holds no line number, no
 * address and no path of one machine, so that it outlives all three. Strings are interned UTF-8.
 *
 * Ranks are numbered from 0 in the order that the run has them. */
#pragma once

#include "detect/analysis.h"

/* What two runs must share, or had better, before their counts are compared. */
enum fact {
    FACT_SOURCE,
    FACT_DEVICE,
    FACT_GPU,
    FACT_VALUES,
    FACT_RANKS,
    FACT_WORLD_SIZE,
    FACT_GPUS_PER_HOST,
    FACT_PYTORCH,
    FACT_PRECISION,
    FACT_RULES, /* that its release had, between spaces */
    FACT_COUNT
};

extern const char *const fact_names[FACT_COUNT];

enum {
    CALLERS_KEPT = 3
};

struct place {
    const char *file, *function;
    const char *code;            /* a hash of the line's text. NULL in a baseline of version 1. */
    const struct origin *origin; /* these two are NULL in a baseline file */
    const struct frame *frame;
};

/* A finding that can gate. What a baseline of version 1 lacks is NULL. */
struct gate_site {
    struct place place;
    const char *rule, *operation, *category;
    const char *callers[CALLERS_KEPT]; /* the innermost first */
    struct position position;
    const char *follows; /* the code of the stall that it comes straight after, or NULL */
    const char *ranks;   /* as in "0-3, 8"; NULL for all */
    enum severity severity;
    gboolean is_wait;
    gboolean is_cause;             /* it fails by being new, whether it stalls or not */
    struct burden burden;          /* of a wait's stalls, or of any other rule's events */
    const struct finding *finding; /* or NULL */
};

struct gate_line {
    struct place place;
    double value[COUNT_TABLE_SIZE];
};

struct gate_calls {
    const char *name;
    struct spread per_step;
    double per_backward;
    double mean_if_rare; /* per step, as a report gives it. 0 in a baseline file. */
    gboolean is_never_called;
};

typedef struct snapshot {
    gboolean is_version_1; /* its sites are the worst rank's, and count all waits of steady steps */
    const char *facts[FACT_COUNT]; /* NULL where one does not apply, or is not known */
    guint steps, steady_steps;
    gboolean has[COUNT_TABLE_SIZE];
    struct figures worst;
    struct load loads[COUNT_TABLE_SIZE];
    GArray *ranks; /* struct figures */
    GArray *sites; /* struct gate_site, as sites_compare orders them */
    GArray *lines; /* struct gate_line, as place_compare does */
    GArray *calls; /* struct gate_calls */
} Snapshot;

/* Interned UTF-8. */
const char *gate_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

Snapshot *snapshot_new(void);

/* It borrows from the analysis. */
Snapshot *snapshot_of(const Analysis *analysis);
void snapshot_free(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_free)

/* Whether it is of PyTorch's memory snapshots, whose peak can be judged with no steps. */
gboolean snapshot_is_of_memory(const Snapshot *snapshot);

/* The worst rank's, for a rank that it does not have. */
const struct figures *snapshot_rank(const Snapshot *snapshot, guint rank);

struct place place_at(const struct frame *frame, const struct origin *origin);

/* These suit g_array_sort. Sites are equal if they are one rule and operation at one place. */
int place_compare(const void *left, const void *right);
int sites_compare(const void *left, const void *right);

/* A burden as version 1 knows it: a count, and the steady steps that have it. */
struct burden burden_of_steady_steps(const Snapshot *snapshot, struct spread count, guint steps);
