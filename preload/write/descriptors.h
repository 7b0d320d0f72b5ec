/* Keeps the trace's descriptor apart from the job's. */
#pragma once

#include <stdbool.h>

/* Gives the calling thread a table of descriptors of its own, with none of the job's files in it.
 * The job can then neither close nor reuse what the thread opens. False if the kernel refuses. */
bool descriptors_make_private(void);

/* Moves a descriptor clear of the low numbers that programs assume are theirs. -1 stays -1. */
int descriptors_move_up(int descriptor);
