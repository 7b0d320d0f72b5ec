/* Which steps are steady: those after warm-up that hold exactly one update. */
#pragma once

#include "base/sample.h"
#include "model/timeline.h"
#include "rank/series.h"

enum {
    LEAST_WARM_UP_STEPS = 2,
    STEADY_STEPS_FOR_A_GATE = 10,
    /* Profiles are short. This is the fewest in which one odd step is not the usual one. */
    PROFILED_STEPS_FOR_A_GATE = 3,
};

static inline guint steady_steps_for_a_gate(gboolean is_imported)
{
    return is_imported ? PROFILED_STEPS_FOR_A_GATE : STEADY_STEPS_FOR_A_GATE;
}

struct steady {
    const Timeline *timeline;
    guint warm_up;
    guint merged; /* steps after warm-up that hold a skipped update */
    guint count;
    guint examined; /* of those, the ones in which every event has a stack */
    double step_ns; /* the usual steady step's duration */

    /* With these, no question about a series has to walk all steps. */
    guint *count_before;         /* for each step, the steady ones before it */
    GHashTable *count_by_update; /* the steady steps that each optimizer call site ends */
};

struct steady steady_after(const Timeline *timeline, guint warm_up);
void steady_clear(struct steady *steady);

/* `step` may be the number that follows the last step. */
gboolean steady_holds(const struct steady *steady, guint step);

/* Whether figures per step cover it: it is steady, or no step is and they are of the whole run. */
static inline gboolean steady_covers(const struct steady *steady, guint step)
{
    return steady->count == 0 || steady_holds(steady, step);
}

/* How many steady steps come later than `step`. */
guint steady_count_after(const struct steady *steady, guint step);

/* Half is rounded down, or a site in every other step would come and go with the run's length. In
 * a run of two or three steps, a site must fire twice to count as regular. */
static inline gboolean steady_is_half(guint part, guint whole)
{
    return part > 0 && part >= MAX(whole / 2, MIN(whole, 2));
}

/* The median over steady steps, or the mean if it is 0 in most of them. With no steady steps, the
 * sum over the whole run. */
double steady_per_step(const struct steady *steady, const Series *series);

/* Over steady steps. */
struct spread steady_spread(const struct steady *steady, const Series *series);

/* Whether what happens in the steps where the series is not 0 is part of the loop: it is in half of
 * the steady steps, or in half of those of one regular update, such as a GAN's generator. */
gboolean steady_is_regular(const struct steady *steady, const Series *series);
