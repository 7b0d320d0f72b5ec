/* How often something happens: in the usual step, and outside it. */
#pragma once

#include "detect/steady.h"

struct burden {
    struct spread usual; /* zeros, unless it happens in every steady step */

    /* What some steps have beyond that: warm-up, evaluation, rare steps. What follows the last step
     * counts as one more. */
    struct {
        double total;
        double most; /* in one step */
        guint steps;
        guint first_step, last_step; /* from 1 */
        guint step_of_jump; /* the last that had more than twice as much as any before it, or 0 */
    } outside;

    /* The outside total, less what at least half of the steps have too. A baseline lacks it. */
    double beyond_median;
};

/* `series` is as steady_new_series makes it. */
struct burden burden_of(const struct steady *steady, const guint64 *series);

/* From less: a count, and how many of the steady steps have it. */
struct burden burden_from_steps(struct spread count, guint steps, guint steady_steps);

/* Makes it stand for the other too, if they are equal or both follow the data. */
gboolean burden_absorb(struct burden *burden, const struct burden *other);

/* Interned: "2 stalls per step", "200 in 2 of 30 steps". It sets `mean` to what there is per step.
 */
const char *burden_text(const struct burden *burden, gboolean is_of_stalls, guint steps,
                        double *mean);

/* The most in one step. */
static inline double burden_size(const struct burden *burden)
{
    return burden->usual.most + burden->outside.most;
}

/* In a run of that many steps. */
static inline double burden_total(const struct burden *burden, guint steps)
{
    return burden->usual.usual * steps + burden->outside.total;
}

/* Whether there is enough outside the usual step to matter as much as two in every step. */
static inline gboolean burden_is_heavy(double outside, guint steps)
{
    return outside >= 2.0 * MAX(steps, STEADY_STEPS_FOR_A_GATE);
}

/* The rest compare two runs, which may differ in length. */

struct amount {
    double usual; /* in each step */
    double total; /* in the whole run. It is 0 only if `usual` is. */
};

/* The most that a run of `other` steps would have, if `seen` of them have more than the usual. */
struct amount burden_allowed(const struct burden *burden, guint steps, guint other, guint seen);

/* Whether its outside part, or a much larger one, begins later than a run of `other` steps ends. */
gboolean burden_is_unreached(const struct burden *burden, guint steps, guint other);

/* What `high`, in a run of `steps`, has that `low` does not explain. */
struct amount burden_excess(const struct burden *high, guint steps, const struct burden *low,
                            guint low_steps);

/* Takes as much as both have from both. */
void amount_settle(struct amount *credit, struct amount *debt);
