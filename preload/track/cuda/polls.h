/* Decides whether a thread's run of event and stream queries is a loop that waits. Inside the
 * recorder. Queries are too frequent for a stack each, so a place is a hash of the caller and the
 * innermost Python frames.
 *
 * A run lasts until the thread allocates a tensor, ends a pass or a step, or makes a CUDA call that
 * is neither a query nor a sync. What it does in that time may depend on the answers, and so on how
 * far the GPU is behind. A run holds at most one loop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct query {
    const char *call;
    const void *caller;
    const void *event; /* NULL if the stream was asked about */
    uintptr_t stream;
    bool is_done;
};

void polls_note(const struct query *query);

/* Writes the run's loop, if it has one. That is put off until now because later queries may extend
 * it. */
void polls_record_loop(void);

/* The same, and ends the run. */
void polls_end(void);

/* Whether the run has queried this event or stream, whatever the answer was. The answer depends on
 * timing, and a sync that follows it must look the same in every run. */
bool polls_asked_about(uintptr_t handle);

bool polls_found_gpu_busy(void);

void polls_reset_after_fork(void);
