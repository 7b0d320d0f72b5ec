/* Live device memory, by pool. Any thread, inside the recorder.
 *
 * Every block counts towards its pool's totals. One whose allocation got a stack also has its free
 * recorded, whenever that comes, so the analyzer knows which of those are live at any moment. */
#pragma once

#include "format/trace_format.h"

/* An allocator's own figures for a pool, after a change. */
struct pool_totals {
    uint64_t live_bytes;
    uint64_t cached_bytes;
};

/* `block` has its kind, pool, address and amount. If `totals` is NULL, they are added up here.
 * Outside examined steps, a block of a frequent kind is only tallied. */
void device_memory_allocated(struct event_record block, const char *call,
                             const struct pool_totals *totals);
void device_memory_freed(struct event_record block, const struct pool_totals *totals);

/* The memory that a graph uses while it runs, beyond what its capture left allocated. */
struct graph_scratch {
    uint8_t pool;
    uint64_t bytes;
};

void device_memory_begin_capture(void);
struct graph_scratch device_memory_end_capture(void);

/* A replay allocates nothing, so this raises the pool's peak as the captured calls did. */
void device_memory_replay(struct graph_scratch scratch);

void device_memory_write_pools(void);

void device_memory_reset_after_fork(void);
