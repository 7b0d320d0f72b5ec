/* What the gate knows of a run: the part that a baseline file keeps. It holds no line number, no
 * address and no path of one machine, so that it outlives all three. Strings are interned UTF-8. */
#pragma once

#include "gate/measures.h"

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
    FACT_COUNT
};

extern const char *const fact_names[FACT_COUNT];

struct place {
    const char *file, *function;
    const struct origin *origin; /* these two are NULL in a baseline file */
    const struct frame *frame;
};

struct gate_site {
    struct place place;
    const char *rule, *operation;
    enum severity severity;
    struct spread count; /* in the steps where it fires */
    guint steps_fired;
    gboolean is_rare;
    const struct finding *finding; /* or NULL */
};

struct gate_function {
    struct place place;
    double value[MEASURE_COUNT];
    const struct origin *busiest[MEASURE_COUNT];
};

struct gate_calls {
    const char *name;
    struct spread per_step;
    double per_backward;
    double mean_if_rare; /* per step, as a report gives it. 0 in a baseline file. */
    gboolean is_never_called;
};

typedef struct snapshot {
    const char *facts[FACT_COUNT]; /* NULL where one does not apply, or is not known */
    guint steps, steady_steps;
    gboolean has[MEASURE_COUNT];
    struct spread measures[MEASURE_COUNT];
    struct load loads[MEASURE_COUNT];
    GArray *sites;     /* struct gate_site. One for each finding that can gate. */
    GArray *functions; /* struct gate_function */
    GArray *calls;     /* struct gate_calls */
    GHashTable *files; /* of the sites and functions */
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

struct place place_at(const struct frame *frame, const struct origin *origin);

/* Orders by file and function. */
int place_compare(const struct place *a, const struct place *b);

/* Lines of one function that share a rule and an operation cannot be told apart in a baseline. */
gboolean sites_share_key(const struct gate_site *a, const struct gate_site *b);

/* By key, and then the busiest first. */
void sites_sort(GArray *sites);

/* Call it once the sites and functions are all there. */
void snapshot_index_files(Snapshot *snapshot);

/* Whether any site or function is in that file. */
gboolean snapshot_has_file(const Snapshot *snapshot, const char *file);
