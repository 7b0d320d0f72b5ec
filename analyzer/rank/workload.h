/* The operators of one rank that rules and tables look at. */
#pragma once

#include "rank/steady.h"

struct workload {
    /* struct op: those that do work and are not exempt, in order. They are of the steady steps that
     * have operators, or else of all steps that do. */
    GPtrArray *ops;
    guint steps;            /* divide a sum by this for one step's */
    guint64 other_launches; /* in those steps, that no operator is known to have made */
};

/* It borrows the timeline, whose events must have their origins. */
struct workload workload_of(const struct steady *steady);
void workload_clear(struct workload *workload);
