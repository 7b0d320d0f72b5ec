/* What is kept of a rank to compare its time with its peers'. Its size does not grow with the run.
 */
#pragma once

#include "rank/host_sites.h"
#include "rank/rank.h"

enum {
    MAX_STRETCHES = 128,
    MAX_DELAYS = 6,
};

/* Consecutive steps, the same ones on every rank. The times are means of the steady ones. */
struct stretch {
    guint steps;
    float own_ns;     /* the step less its waits */
    float running_ns; /* a part of that */
    float waiting_ns; /* for the GPU and for other ranks */
};

/* One place where the rank spends its own time. */
struct delay {
    const void *key; /* the same on every rank */
    const struct origin *origin;
    enum host_part part;
    enum span_cause cause;
    gboolean
        is_deliberate; /* the job asks for it or saves there, so it is not the machine's doing */
    gboolean is_after_work; /* see SPAN_AFTER_WORK */
    guint steps_fired;
    double longest_ns; /* in one step */
    float *ns;         /* per step, in each stretch */
};

struct pace {
    int rank;
    const char *host; /* interned; "" if it is not known */
    guint steady_steps;
    struct host_means means;
    gboolean knows_own_time; /* a profile does not */
    /* Launches block on a GPU whose queue is full, so its running time may be waiting. */
    gboolean may_wait_in_launches;

    /* Its usual step. Ranks that differ in these do different work by design. */
    guint64 work_hash;  /* of its collectives and the number of its parameters */
    guint64 operations; /* launches, or tensors without a GPU */

    guint stretch_steps, stretch_count, delay_count;
    struct stretch *stretches;
    struct delay delays[MAX_DELAYS]; /* the costliest first */
};

/* The steps in a stretch, for all ranks of this one's job. */
guint pace_stretch_steps(const struct rank *rank);

/* The rank must have steady steps. */
struct pace *pace_new(const struct rank *rank, guint stretch_steps);
void pace_free(struct pace *pace);

static inline double pace_own_ns(const struct pace *pace)
{
    return pace->means.step_ns - pace->means.part_ns[HOST_GPU] - pace->means.part_ns[HOST_RANKS];
}

gboolean paces_do_same_work(const struct pace *a, const struct pace *b);

/* NULL if the rank spends next to no time there. */
const struct delay *pace_find_delay(const struct pace *pace, const void *key);
