/* A round is a run of steps during which CUPTI was on. This decides which of them have times that
 * can be trusted, and writes their windows and the work in and around them. Inside the recorder,
 * one round at a time.
 *
 * A timed step still pays for CUPTI's records, the stacks of blocking calls, --count, --step-at and
 * one write of the trace. All of that can show as idle time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "track/gpu_times/cupti.h"

enum {
    ROUND_MAX_STEPS = 96,
    ROUND_MAX_CALLS = 1 << 19,
};

struct round_step {
    uint64_t begin_ns;
    uint32_t launches_before; /* in the round */
    bool was_slowed;          /* by the recorder */
};

/* A call that interposition saw. Its tag is its index, from 1. */
struct round_call {
    _Atomic uint32_t thread;
    _Atomic uint32_t launch; /* its place among the round's, or 0 */
};

struct round {
    struct clock_pair first, last;
    struct round_step steps[ROUND_MAX_STEPS]; /* the last of them need not have ended */
    size_t step_count;
    uint32_t launches;
    const struct round_call *calls;
};

enum round_outcome {
    ROUND_TIMED,
    ROUND_TOO_SHORT,
    ROUND_GPU_LAGGED,
    ROUND_NO_WORK,
    ROUND_CLOCK_JUMPED,
    ROUND_NO_ROOM,
};

/* Call when CUPTI has stopped. The bytes that it writes are subtracted from `room`. */
enum round_outcome gpu_round_write(const struct round *round, uint64_t *room);
