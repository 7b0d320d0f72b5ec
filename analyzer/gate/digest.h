/* What the gate knows of a run: the part that a baseline file keeps. It holds no line number, no
 * address and no path of one machine, so that it outlives all three. Strings are interned UTF-8. */
#pragma once

#include "job/analysis.h"

/* How a run was recorded. */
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

/* A finding that can gate. What a baseline of version 1 lacks is NULL. */
struct gate_site {
    struct place place;
    const char *rule, *operation, *category;
    const char *callers[CALLERS_KEPT];
    struct position position;
    const char *follows; /* the code of the stall that it comes straight after, or NULL */
    const char *memory;  /* of a blocking upload: "pinned" or "pageable" */
    const char *ranks;   /* as in "0-3, 8"; NULL for all */
    enum severity severity;
    gboolean is_wait;
    gboolean is_cause;      /* it fails by being new, whether it stalls or not */
    gboolean counts_stalls; /* its frequency is of those, and not of all its events */
    struct frequency frequency;
    double stalls;                 /* per step, on average */
    const struct finding *finding; /* or NULL */
};

typedef struct digest {
    gboolean is_version_1; /* its sites are the worst rank's, and count all waits of steady steps */
    const char *facts[FACT_COUNT]; /* NULL where one does not apply, or is not known */
    guint steps, steady_steps;
    gboolean has[COUNT_TABLE_SIZE];
    struct figures worst;
    struct load loads[COUNT_TABLE_SIZE];
    GArray *ranks;         /* struct figures */
    GArray *sites;         /* struct gate_site, as sites_compare orders them */
    GArray *lines;         /* struct line_counts, as place_compare does */
    GArray *calls;         /* struct counted_calls */
    GHashTable *functions; /* how many of the lines each one has */
    GHashTable *leaders;   /* the codes that sites follow */
} Digest;

Digest *digest_new(void);

/* Call it once the sites and lines are all there. */
void digest_index(Digest *digest);

/* It borrows from the analysis. */
Digest *digest_of(const Analysis *analysis);
void digest_free(Digest *digest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Digest, digest_free)

/* Whether it is of PyTorch's memory snapshots, whose peak can be judged with no steps. */
gboolean digest_is_of_memory(const Digest *digest);

/* Whether the release that made it had the rule. */
gboolean digest_knows_rule(const Digest *digest, const char *rule);

/* The worst rank's figures, for a rank that it does not have. */
const struct figures *digest_rank(const Digest *digest, int rank);

/* For g_array_sort. Sites are equal if they are one rule and operation at one place. */
int sites_compare(const void *left, const void *right);
