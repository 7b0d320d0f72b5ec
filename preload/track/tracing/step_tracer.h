/* Follows the training thread's Python code outside the backward pass, in a few steps. Any thread
 * may call these, inside the recorder. */
#pragma once

#include <stdint.h>

/* Decides whether the step is traced. It does not touch Python. */
void step_tracer_begin_step(uint64_t step);

/* Starts or stops tracing this thread, if that is due. Call it when a backward pass has begun or
 * ended, or a step may have. It may take the GIL, so call it only where PyTorch or Python holds no
 * lock. */
void step_tracer_update(void);

void step_tracer_reset_after_fork(void);
