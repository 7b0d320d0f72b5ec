/* Follows one invocation of a Python hook line by line, for its scans. Hold the GIL. It is the
 * thread's trace function for just that long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hook_trace {
    uint64_t events;
    bool is_whole;
};

/* These two are called inside the recorder. False if another invocation is being traced. */
bool hook_tracer_begin(uint32_t hook);

/* Keeps the exception that the hook may have raised. */
struct hook_trace hook_tracer_end(void);

void hook_tracer_reset_after_fork(void);
