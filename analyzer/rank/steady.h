/* Which steps are steady: those after warm-up that hold exactly one update. */
#pragma once

#include "base/sample.h"
#include "model/timeline.h"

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
    guint merged; /* after warm-up */
    guint count;
};

struct steady steady_after(const Timeline *timeline, guint warm_up);

/* `step` may be the number that follows the last step. */
gboolean steady_holds(const struct steady *steady, guint step);

/* Half is rounded down, or a site in every other step would flap with the run's length. Once in
 * two or three steps is no habit. */
static inline gboolean steady_is_half(guint part, guint whole)
{
    return part > 0 && part >= MAX(whole / 2, MIN(whole, 2));
}

/* A series has a value for each step, and one for what follows the last. Free it with g_free. */
guint64 *steady_new_series(const struct steady *steady);

/* The median over steady steps, or the mean if it is 0 in most of them. With no steady steps, the
 * sum over the whole run. */
double steady_per_step(const struct steady *steady, const guint64 *series);

/* Over steady steps. */
struct spread steady_spread(const struct steady *steady, const guint64 *series);

/* The usual steady step's duration. */
double steady_step_ns(const struct steady *steady);

/* Whether what happens in the steps where the series is not 0 is part of the loop: it is in half of
 * the steady steps, or in half of those of one regular update, such as a GAN's generator. */
gboolean steady_is_regular(const struct steady *steady, const guint64 *series);
