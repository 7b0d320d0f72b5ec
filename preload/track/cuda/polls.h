/* A thread's run of event and stream queries, and whether it is a loop that waits. Inside the
 * recorder.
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

/* Records the run's loop, if it has one. A later query may still have been part of it until now. */
void polls_record_loop(void);

/* The same, and ends the run. */
void polls_end(void);

/* The answer is left out of this: a sync that follows either answer must look the same in every
 * run, and after "done" it does not wait. */
bool polls_asked_about(uintptr_t handle);

bool polls_found_gpu_busy(void);

void polls_reset_after_fork(void);
