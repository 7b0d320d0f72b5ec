/* Which steps are steady: those after warm-up that hold exactly one update, and in which
 * torch.compile did no work. */
#pragma once

#include "base/sample.h"
#include "model/timeline.h"
#include "rank/series.h"

enum {
    LEAST_WARM_UP_STEPS = 2,
    LEAST_SILENT_STEPS = 3,
    STEADY_STEPS_FOR_A_GATE = 10,
    /* Profiles are short. With three steps, a single odd one cannot be the median. */
    PROFILED_STEPS_FOR_A_GATE = 3,
};

static inline guint steady_steps_for_a_gate(gboolean is_imported)
{
    return is_imported ? PROFILED_STEPS_FOR_A_GATE : STEADY_STEPS_FOR_A_GATE;
}

struct steady {
    const Timeline *timeline;
    gboolean is_only_examined; /* it leaves out the steps that were not examined */
    guint warm_up;
    guint merged; /* steps after warm-up that hold a skipped update */
    /* Other steps after warm-up that are left out because they compiled. They still count towards
     * the steps that a gate needs. It is 0 if most steps compile, since that is then the usual. */
    guint compiling;
    guint count;
    guint examined; /* of those, the ones in which every event has a stack */
    double step_ns; /* the usual steady step's duration */

    /* These are worked out once, so that the functions below need not walk all steps. */
    guint *count_before;         /* for each step, the steady ones before it */
    GHashTable *count_by_update; /* the steady steps that each optimizer call site ends */
};

/* A struct steady borrows the timeline. Free the rest with steady_clear. */
struct steady steady_after(const Timeline *timeline, guint warm_up);

/* The examined ones among them. Only these tell how often a line launches or allocates. */
struct steady steady_examined(const struct steady *steady);

void steady_clear(struct steady *steady);

/* Whether the step is steady. `step` may be the number that follows the last step. */
gboolean steady_holds(const struct steady *steady, guint step);

/* Compiling belongs to warm-up, however late it comes. */
gboolean steady_is_warm_up(const struct steady *steady, guint step);

/* Whether figures per step cover it: it is steady, or no step is and they are of the whole run. */
static inline gboolean steady_covers(const struct steady *steady, guint step)
{
    return steady->count == 0 || steady_holds(steady, step);
}

/* How many steady steps come later than `step`. */
guint steady_count_after(const struct steady *steady, guint step);

/* Whether `part` is at least half of `whole`. Half is rounded down, or a site in every other step
 * would come and go with the run's length. In a run of two or three steps, a site must fire twice
 * to count as regular. */
static inline gboolean steady_is_half(guint part, guint whole)
{
    return part > 0 && part >= MAX(whole / 2, MIN(whole, 2));
}

/* Whether something that last happened in that step, from 0, has stopped for good: for a quarter of
 * the run, and much longer than any pause that it made before. */
static inline gboolean steady_has_stopped(guint last, guint longest_pause, guint steps)
{
    guint silence = steps > last ? steps - 1 - last : 0;
    return silence >= LEAST_SILENT_STEPS && silence >= steps / 4 && silence > 2 * longest_pause;
}

/* The median over steady steps, or the mean if it is 0 in most of them. With no steady steps, the
 * sum over the whole run. */
double steady_per_step(const struct steady *steady, const Series *series);

/* Over the steady steps, including those where the series is 0. */
struct spread steady_spread(const struct steady *steady, const Series *series);

/* Whether the series is part of the loop: it is above 0 in half of the steady steps, or in half of
 * those that one regular optimizer call ends, such as that of a GAN's generator. */
gboolean steady_is_regular(const struct steady *steady, const Series *series);
