/* The formats of `export`. Each is given the ranks one at a time, and keeps none of them. */
#pragma once

#include <stdio.h>

#include "job/analysis.h"

/* Counted from 1. The whole run is 1 to G_MAXUINT, which takes in what follows the last step. */
struct step_range {
    guint first, last;
    gboolean only_steady;
};

/* `step` is counted from 0, as in an event. */
static inline gboolean step_range_holds(struct step_range range, const struct rank *rank,
                                        guint step)
{
    return step + 1 >= range.first && step + 1 <= range.last &&
           (!range.only_steady || steady_holds(&rank->steady, step));
}

/* Appends a rank to a Perfetto trace, which is a plain sequence of protobuf packets. `last_id`
 * starts at 0, and keeps the ranks' tracks apart. A failed write shows in ferror. */
void perfetto_write_rank(FILE *file, const Categories *categories, const struct rank *rank,
                         struct step_range steps, guint32 *last_id);

/* Folded stacks, summed over ranks and steps. */
typedef struct folded Folded;

struct counter_set {
    gboolean has[COUNTER_COUNT];
};

/* A stack's weight is the sum of these counters. The set is copied. */
Folded *folded_new(const struct counter_set *counters);
void folded_add_rank(Folded *folded, const struct rank *rank, struct step_range steps);

/* Returns the number of lines. */
guint folded_write(const Folded *folded, FILE *file);
void folded_free(Folded *folded);
