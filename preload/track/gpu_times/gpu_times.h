/* --gpu-times: decides when CUPTI is on. Any thread, inside the recorder unless noted. Without the
 * option these return at once. */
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

/* The recorder is doing something slow in this step, so the GPU's idle time would not be the
 * job's. */
void gpu_times_note_slowed(void);

/* Bracket a call that may queue work with the first two, while times are on. gpu_times_call_begin
 * returns a tag. If that is 0, do not call the other two. gpu_times_call_end works outside the
 * recorder. */
uint32_t gpu_times_call_begin(void);
void gpu_times_call_end(void);
void gpu_times_count_launch(uint32_t tag);

/* Outside the recorder. Call it before another tool's call reaches CUPTI. The recorder does not use
 * CUPTI again. */
void gpu_times_release_cupti(void);

/* Outside the recorder, when it could not be entered: CUPTI must not outlast the recording. */
void gpu_times_stop_if_unrecorded(void);

/* Warns if no step was timed. It does not call CUPTI, so it is safe in a signal handler. */
void gpu_times_finish(void);

void gpu_times_reset_after_fork(void);
