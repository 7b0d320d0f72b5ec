/* How often something happens: in the usual step, and outside it. */
#pragma once

#include "rank/steady.h"

struct frequency {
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

struct frequency frequency_of(const struct steady *steady, const Series *series);

/* From less: a count, and how many of the steady steps have it. */
struct frequency frequency_from_steps(struct spread count, guint steps, guint steady_steps);

/* Makes it stand for the other too, if they are equal or both follow the data. */
gboolean frequency_absorb(struct frequency *frequency, const struct frequency *other);

/* Interned: "2 stalls per step", "200 in 2 of 30 steps". It sets `mean` to what there is per step.
 */
const char *frequency_text(const struct frequency *frequency, gboolean is_of_stalls, guint steps,
                           double *mean);

/* The most in one step. */
static inline double frequency_size(const struct frequency *frequency)
{
    return frequency->usual.most + frequency->outside.most;
}

/* In a run of that many steps. */
static inline double frequency_total(const struct frequency *frequency, guint steps)
{
    return frequency->usual.usual * steps + frequency->outside.total;
}

/* Whether there is enough outside the usual step to matter as much as two in every step. */
static inline gboolean frequency_is_heavy(double outside, guint steps)
{
    return outside >= 2.0 * MAX(steps, STEADY_STEPS_FOR_A_GATE);
}

/* The rest compare two runs, which may differ in length. */

struct amount {
    double usual; /* in each step */
    double total; /* in the whole run. It is 0 only if `usual` is. */
};

/* The most that a run of `other` steps would have, if `seen` of them have more than the usual. */
struct amount frequency_allowed(const struct frequency *frequency, guint steps, guint other,
                                guint seen);

/* Whether its outside part, or a much larger one, begins later than a run of `other` steps ends. */
gboolean frequency_is_unreached(const struct frequency *frequency, guint steps, guint other);

/* What `high`, in a run of `steps`, has that `low` does not explain. */
struct amount frequency_excess(const struct frequency *high, guint steps,
                               const struct frequency *low, guint low_steps);

/* Takes as much as both have from both. */
void amount_settle(struct amount *credit, struct amount *debt);
