/* A finding, and what a detector is. A new rule is one file and one row in detectors.c. */
#pragma once

#include "classify/origin.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_COUNT
};

/* The figures cover one rank's steady steps, or its whole run if it has none. */
struct finding {
    const struct detector *detector;
    const struct origin *origin;
    int variant;
    gboolean syncs_after_call; /* an asynchronous call, made blocking by a stream sync */

    guint64 total;
    guint steps_fired;
    guint steady_steps;
    double per_step; /* the median; the mean if it is rare */
    gboolean is_rare;
    guint stops_after_step; /* from 1; 0 unless it stops for good */
    guint64 burst; /* its usual count in one pass or one update; 0 if it was never examined */
    guint64 parameters;
    guint64 least_bytes, most_bytes;
    double blocked_ns; /* mean per step, or in the whole run */
    guint ranks;       /* that have it; the figures are the worst one's */

    /* The detector's verdict. The strings are static. */
    enum severity severity;
    const char *message;
    const char *fix;
};

struct detector {
    const char *rule;
    /* 0 to pass an event over. Events of one site with different numbers are separate findings. */
    int (*select)(const struct event *event);
    void (*judge)(struct finding *finding);
};

/* Ends with NULL. */
extern const struct detector *const detectors[];

extern const struct detector sync_h2d_copy, sync_d2h_copy, explicit_sync, pageable_async_copy,
    repeated_upload;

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

/* Whether the site calls CUDA itself, with no PyTorch operation between. */
gboolean finding_calls_cuda_directly(const struct finding *finding);

/* Whether two findings are one rule at one place. These suit a GHashTable. */
gboolean findings_same_site(const void *left, const void *right);
guint finding_site_hash(const void *finding);
