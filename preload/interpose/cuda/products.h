/* The dimensions and the compute type of each product that cuBLAS is asked for, in the steps that
 * record operators. */
#pragma once

#include "track/events/events.h"

/* Call it outside the recorder, straight after a call of api/library_calls.h that succeeded.
 * `words` are its parameters that are integers or pointers, and `work_before` is
 * events_work_of_thread from before it. */
void products_note_call(const char *function, void *const *words, struct work_counts work_before);
