/* A finding, and what a detector is. A new rule is one file and one row in detectors.c. */
#pragma once

#include "classify/origin.h"
#include "rank/frequency.h"
#include "rank/position.h"
#include "rank/rank.h"

struct statement; /* gate/config.h */

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_COUNT
};

/* What a function that a hook calls does again in every invocation. */
struct repeated_work {
    enum scan_kind evidence; /* 0 in the findings of other rules */
    guint64 calls_per_backward;
    guint64 items_per_call;
    guint line;           /* in the function, where it repeats */
    double host_ns;       /* per step */
    double share_of_step; /* from 0 to 1 */
};

/* The most that a fix gives back, in GPU idle time. All zeros without GPU times. */
struct price {
    gboolean is_known;    /* the host waited there while the GPU was watched */
    gboolean is_per_step; /* or else over all that time */
    double idle_ns;
    double alone_ns; /* the part that does not need later waits fixed too */
    double share;    /* of the step, from 0 to 1 */
    /* All of the GPU's starving, which bounds the gain of a finding that has no price. */
    gboolean has_ceiling;
    double ceiling_ns;
};

/* The figures cover one rank's steady steps, or its whole run if it has none. */
struct finding {
    const struct rule *rule;
    const struct origin *origin;
    int variant;
    gboolean syncs_after_call; /* an asynchronous call, made blocking by a stream sync */
    struct host_wait wait;     /* of the event that is shown */
    guint16 flags;             /* that any of its events has */

    struct hook hook;      /* its function is NULL outside hooks */
    gboolean is_reentrant; /* in a backward pass that runs inside another */
    gboolean resends_model_across_hosts;

    guint64 total;
    guint steps_fired;
    guint steady_steps;
    double per_step;     /* the median; the mean if it is rare */
    struct spread count; /* in the steps where it fires */
    guint first_step;    /* of those, from 1 */
    gboolean is_rare;
    gboolean is_outside_loop; /* only in warm-up or after the last step: `total` counts those */
    guint stops_after_step;   /* from 1; 0 unless it stops for good */
    guint64 burst; /* its usual count in one pass or one update; 0 if it was never examined */
    guint64 parameters;
    guint64 least_bytes, most_bytes;
    double blocked_ns; /* mean per step, or in the whole run */
    struct price price;
    struct repeated_work work;
    double growth_bytes; /* per step */
    guint ranks;         /* that have it; the figures are the worst one's */
    int rank;            /* that one, or -1 */
    /* Interned, as in "0-63". NULL if ranks are not known, or none has other figures. */
    const char *rank_list, *differing_ranks;

    /* These cover all of training, from the first forward pass to the end of the run. A finding of
     * a detector's `examine` has no steps, and of these at most its usual events and its first
     * step. */
    gboolean has_steps;
    struct frequency events, stalls;
    struct position position;
    const struct origin *follows; /* the stall that it last came straight after, or NULL */

    /* The detector's verdict. The strings are static or interned. */
    enum severity severity;
    const char *message;
    const char *fix;
    const char *source_memory; /* of a blocking upload: "pinned", "pageable" or NULL */
    gboolean is_harmless;      /* it needs no fix, or comes and goes by chance, so it never gates */
    gboolean is_unlisted;      /* it is only for the gate, and a report leaves it out */

    const struct statement *accepted_by; /* of the config file, or NULL */
};

/* It has `select` and `judge`, or `examine`; or neither, if it looks at all ranks together. */
struct rule {
    const char *name;
    /* NULL, or a first pass that marks the events which `select` cannot tell one at a time. */
    void (*mark)(Timeline *timeline);
    /* 0 to pass an event over. Events of one site with different numbers are separate findings. */
    int (*select)(const struct event *event);
    /* A finding that is given no message is dropped. */
    void (*judge)(struct finding *finding);
    /* For a rule that is not about one kind of event at one site. Appends its findings. */
    void (*examine)(const struct rank *rank, GArray *findings);

    gboolean blocks;       /* its findings may be waits that GPU times can price */
    gboolean count_varies; /* between runs of the same code: the gate asks only if it fires */
};

/* Ends with NULL. */
extern const struct rule *const all_rules[];

extern const struct rule sync_h2d_copy, sync_d2h_copy, explicit_sync, pageable_async_copy,
    repeated_upload, small_collectives, per_hook_work, allocator_churn, memory_growth,
    repeated_gather, reduce_during_accumulation, collective_mismatch;

const char *severity_name(enum severity severity);

/* What to say for some operations. Lists of names are separated by spaces; NULL matches any. */
struct advice {
    const char *operations;
    const char *aten_operations;
    const char *message;
    const char *fix;
};

/* Takes the first row that matches. The last must match anything. */
void finding_advise(struct finding *finding, const struct advice *table);

/* Takes the event's stack and scope as the ones to show. */
void finding_show_event(struct finding *finding, const struct event *event);

/* Whether it is the one finding about a wait that holds up training in every run. */
gboolean finding_is_wait(const struct finding *finding);

/* Whether it is waste in itself, stall or no stall. A plain read or a rare wait is not, and nor is
 * what happens once. */
gboolean finding_is_cause(const struct finding *finding);

/* Whether its size is its stalls: of reads in a row, only the first holds anything up. */
gboolean finding_is_only_its_stalls(const struct finding *finding);

/* Whether a recorder that saw only syncs and blocking copies would have missed it, or shown it
 * otherwise. */
gboolean finding_needs_all_waits(const struct finding *finding);

/* Adds its part of the usual step to an array with an entry for each count of the table. */
void finding_add_counts(const struct finding *finding, double *counts);

/* Whether it comes in most invocations of a hook that a backward pass calls again and again. */
gboolean finding_is_in_every_hook(const struct finding *finding);

/* Whether the site calls CUDA itself, with no PyTorch operation between. */
gboolean finding_calls_cuda_directly(const struct finding *finding);

/* Whether two findings are one rule at one place. These suit a GHashTable. */
gboolean findings_same_site(const void *left, const void *right);
guint finding_site_hash(const void *finding);
