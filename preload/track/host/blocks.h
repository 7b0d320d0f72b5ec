/* Calls in which the training thread may block: their time, and the stacks of those that matter.
 * Any thread, outside the recorder. These keep errno. */
#pragma once

#include "track/host/host_clock.h"

struct block {
    const char *call; /* a string literal */
    const void *caller;
    enum span_cause cause;
    bool is_asked_for;
    bool is_native_wait; /* on a condition variable, outside the interpreter */
    int descriptor;      /* of a read or write, which may turn out to be a socket; or -1 */
    uint64_t start_ns;
    uint64_t most_ns; /* that it is taken to last, or 0 */
};

/* Returns the time, or 0 if the call is not to be timed. Then blocks_end is not called. */
uint64_t blocks_begin(void);
void blocks_end(const struct block *block);

/* Inside the recorder, where a step may end. */
void blocks_write_sums(void);

void blocks_reset_after_fork(void);
