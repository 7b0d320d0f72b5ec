/* Compares the collectives of each group's ranks, place by place. Only one sequence is kept for a
 * group, and where each other rank first departs from it. */
#pragma once

#include "detect/finding.h"

typedef struct sequences Sequences;

Sequences *sequences_new(void);
void sequences_free(Sequences *sequences);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sequences, sequences_free)

void sequences_add_rank(Sequences *sequences, const struct rank *rank);

/* Appends a finding for each rank that is in the minority at a group's first disagreement, or for
 * every rank if there is no majority. */
void sequences_find_mismatches(Sequences *sequences, GArray *findings);
