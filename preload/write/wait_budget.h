/* How long a step may wait for the writer. Waiting is what keeps a finished step safe from a kill.
 * It costs next to nothing while writes go to the page cache, so only waits for a write that
 * blocks are rationed. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a thread has cost so far. */
struct thread_usage {
    long sleeps;
    uint64_t cpu_ns;
};

/* The writer calls these around each write. */
struct thread_usage patience_begin_write(void);
void patience_end_write(struct thread_usage before);

/* How long a wait that begins now may last if the write blocks. 0 means not to wait at all. */
uint64_t patience_limit_ns(uint64_t now_ns);

void patience_end_wait(uint64_t start_ns, uint64_t now_ns, bool gave_up);

/* The same, for the further wait for a writer that has had no core to begin on. */
uint64_t patience_core_limit_ns(uint64_t now_ns);
void patience_end_core_wait(uint64_t start_ns, uint64_t now_ns);

void patience_reset(void);
