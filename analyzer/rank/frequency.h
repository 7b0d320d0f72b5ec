/* How often something happens: in the usual step, and outside it. */
#pragma once

#include "rank/steady.h"

struct frequency {
    struct spread usual; /* zeros, unless it happens in every steady step */

    /* What some steps have beyond the usual count: warm-up, evaluation and rare steps. All that
     * follows the last step counts as one more step. */
    struct {
        double total;
        double most; /* in one step */
        guint steps;
        guint first_step, last_step; /* from 1 */
        guint step_of_jump; /* the last that had more than twice as much as any before it, or 0 */
    } outside;

    /* The outside total, counted from the median step, which may be above 0 where `usual` is not. A
     * baseline does not keep it. */
    double beyond_median;
};

struct frequency frequency_of(const struct steady *steady, const Series *series);

/* An estimate for a baseline of version 1, which has only a count and the number of steady steps
 * that have it. Those steps are taken to be evenly spaced. */
struct frequency frequency_from_steps(struct spread count, guint steps, guint steady_steps);

/* Widens it to cover `other` too, so that two ranks can share a row of a baseline. FALSE, with no
 * change, unless their outside parts match and their usual counts are equal or both vary. */
gboolean frequency_merge_if_alike(struct frequency *frequency, const struct frequency *other);

/* Interned: "2 stalls per step", "200 in 2 of 30 steps". Sets `mean` to the mean per step. */
const char *frequency_text(const struct frequency *frequency, gboolean is_of_stalls, guint steps,
                           double *mean);

/* The most in one step. */
static inline double frequency_most_in_a_step(const struct frequency *frequency)
{
    return frequency->usual.most + frequency->outside.most;
}

/* The count in a whole run of that many steps. */
static inline double frequency_total(const struct frequency *frequency, guint steps)
{
    return frequency->usual.usual * steps + frequency->outside.total;
}

/* Whether the total outside the usual step comes to two or more for each step of the run. */
static inline gboolean frequency_is_heavy(double outside, guint steps)
{
    return outside >= 2.0 * MAX(steps, STEADY_STEPS_FOR_A_GATE);
}

/* The functions below compare two runs, which may differ in length. */

struct amount {
    double usual; /* in each step */
    double total; /* in the whole run. It is 0 only if `usual` is. */
};

/* From a run of `steps`, the most that the same code would have in a run of `other` steps. `seen`
 * is how many steps of that run have more than the usual count, and is kept within what is
 * plausible. */
struct amount frequency_allowed(const struct frequency *frequency, guint steps, guint other,
                                guint seen);

/* Whether a run of `other` steps ends before the outside part begins, or before it jumps. */
gboolean frequency_is_unreached(const struct frequency *frequency, guint steps, guint other);

/* What `high`, from a run of `steps`, has beyond what `low`, from a run of `low_steps`, allows. */
struct amount frequency_excess(const struct frequency *high, guint steps,
                               const struct frequency *low, guint low_steps);

/* Pays the debt from the credit, as far as that goes. Both are reduced. */
void amount_cancel(struct amount *credit, struct amount *debt);
