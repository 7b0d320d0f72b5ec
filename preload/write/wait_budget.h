/* How long a step may wait for the writer.
 *
 * A step waits so that it is in the file if the job is then killed. That costs almost nothing while
 * writes go to the page cache, so only waits for a write that blocks are charged to the budget. Any
 * thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A thread's voluntary context switches and CPU time so far. */
struct thread_usage {
    long sleeps;
    uint64_t cpu_ns;
};

/* The writer calls these around each write. */
struct thread_usage wait_budget_begin_write(void);
void wait_budget_end_write(struct thread_usage before);

/* How long a wait that begins now may last if the write blocks. 0 means not to wait at all. */
uint64_t wait_budget_for_write_ns(uint64_t now_ns);

void wait_budget_spend_on_write(uint64_t start_ns, uint64_t now_ns, bool gave_up);

/* A second budget, for waiting until the scheduler lets the writer begin. */
uint64_t wait_budget_for_cpu_ns(uint64_t now_ns);
void wait_budget_spend_on_cpu(uint64_t start_ns, uint64_t now_ns);

void wait_budget_reset(void);
