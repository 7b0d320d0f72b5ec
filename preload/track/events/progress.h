/* Where the job is: its step, its backward pass, its GPU work and the hook that each thread is in.
 * Any thread may read this. track/steps.c writes the first two, track/cuda/waits.c the third, and
 * track/hooks/hooks.c the last. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* It is shared by all threads, because autograd runs re-entrant passes on threads of its own. */
struct progress {
    _Atomic uint64_t steps_ended;
    _Atomic uint64_t passes_begun;  /* outermost backward passes */
    _Atomic uint64_t phase_changes; /* grows whenever any backward pass begins or ends */
    _Atomic uint64_t training_work; /* queued on the GPU by all but background threads */
    _Atomic uint32_t phase;
    atomic_bool saw_backward;
};

extern struct progress progress;

/* Points to the trace's number for the innermost hook that this thread is in. NULL outside one. */
extern THREAD_LOCAL const uint32_t *innermost_hook;

/* What `training_work` was when this thread last waited for the GPU. */
extern THREAD_LOCAL uint64_t work_at_last_wait;

static inline bool progress_has_queued_work(void)
{
    return atomic_load_explicit(&progress.training_work, memory_order_relaxed) > work_at_last_wait;
}

/* Steps are numbered from 1. */
static inline uint64_t progress_step(void)
{
    return progress.steps_ended + 1;
}

/* True once the process has run a backward pass or ended a step, which a launcher or a DataLoader
 * worker never does. */
static inline bool progress_is_training(void)
{
    return progress.saw_backward || progress.steps_ended > 0;
}

/* The `phase` of an event record. */
static inline uint8_t progress_phase(void)
{
    uint32_t phase = progress.phase;
    return phase > UINT8_MAX ? UINT8_MAX : (uint8_t)phase;
}

/* The `hook` of an event record. */
static inline uint16_t progress_hook(void)
{
    return innermost_hook ? (uint16_t)*innermost_hook : 0;
}
