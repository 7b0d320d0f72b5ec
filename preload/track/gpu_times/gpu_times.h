/* --gpu-times: decides when CUPTI listens. Any thread, inside the recorder unless noted. Without
 * the option these return at once. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

extern atomic_bool gpu_times_round_is_open;

static inline bool gpu_times_are_on(void)
{
    return atomic_load_explicit(&gpu_times_round_is_open, memory_order_acquire);
}

/* `begin_ns` is the time of the mark that ended the step before. */
void gpu_times_begin_step(uint64_t step, uint64_t begin_ns);

/* The recorder is doing something slow in this step, so that idle time would be its own. */
void gpu_times_note_slowed(void);

/* Bracket a call that may queue work with these, while times are on. The first returns the tag for
 * the others, which are not to be called if that is 0. The second works outside the recorder. */
uint32_t gpu_times_call_begin(void);
void gpu_times_call_end(void);
void gpu_times_count_launch(uint32_t tag);

/* Outside the recorder. Call before another tool's call reaches CUPTI, which is then its alone. */
void gpu_times_step_aside(void);

/* Outside the recorder, when it could not be entered: CUPTI must not outlast the recording. */
void gpu_times_stop_if_unrecorded(void);

/* Says so if no step was timed. It does not call CUPTI, so a signal handler may. */
void gpu_times_finish(void);

void gpu_times_reset_after_fork(void);
