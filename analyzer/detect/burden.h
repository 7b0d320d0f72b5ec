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
    } outside;
};

/* `series` is as steady_new_series makes it. */
struct burden burden_of(const struct steady *steady, const guint64 *series);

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
