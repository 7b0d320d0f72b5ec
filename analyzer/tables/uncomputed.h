/* Where the host read memory that the null device did not compute, and so may have gone another way
 * than it would on a GPU. */
#pragma once

#include "rank/rank.h"

struct uncomputed_read {
    const struct origin *origin;
    const char *cause;                    /* interned; it ends the sentence "It comes from ..." */
    guint first_step;                     /* from 1 */
    guint64 count, count_in_steady_steps; /* over all ranks */
};

/* An array of struct uncomputed_read: one for each line and cause, the earliest first. */
GArray *uncomputed_reads_new(void);
void uncomputed_reads_add_rank(GArray *reads, const struct rank *rank);
void uncomputed_reads_add_notices(const GArray *reads, GPtrArray *notices);
