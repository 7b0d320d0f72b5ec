/* Makes an operator of each launch of a Triton kernel. Any thread, inside the recorder, with or
 * without the GIL. */
#pragma once

#include "track/events/events.h"

/* Call it when the launch has been recorded, with the thread's counts from before that. It does
 * nothing unless Triton or Inductor made the launch. */
void triton_launches_note(const void *kernel, struct work_counts before);
