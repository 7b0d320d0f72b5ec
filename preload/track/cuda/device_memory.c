#include "track/cuda/device_memory.h"

#include <pthread.h>
#include <string.h>

#include "base/address_map.h"
#include "track/events/events.h"
#include "write/recorder.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct memory_record pools[POOL_COUNT];
static uint64_t capture_peaks[POOL_COUNT]; /* since the latest capture began */
static uint8_t used_pools[POOL_COUNT];
static size_t used_pool_count;
static struct address_map recorded_blocks;

static struct memory_record *pool_numbered(uint8_t number)
{
    if (!memchr(used_pools, number, used_pool_count))
        used_pools[used_pool_count++] = number;
    pools[number].pool = number;
    return &pools[number];
}

static void set_live(struct memory_record *pool, uint64_t own_sum, const struct pool_totals *totals)
{
    pool->live_bytes = totals ? totals->live_bytes : own_sum;
    if (pool->live_bytes > pool->peak_bytes)
        pool->peak_bytes = pool->live_bytes;
    if (pool->live_bytes > capture_peaks[pool->pool])
        capture_peaks[pool->pool] = pool->live_bytes;
    if (totals && totals->cached_bytes > pool->cached_bytes)
        pool->cached_bytes = totals->cached_bytes;
}

void device_memory_allocated(struct event_record block, const char *call,
                             const struct pool_totals *totals)
{
    bool gets_stack = block.kind == EVENT_DEVICE_ALLOC || events_take_stack();
    pthread_mutex_lock(&lock);
    struct memory_record *pool = pool_numbered(block.pool);
    set_live(pool, pool->live_bytes + block.amount, totals);
    block.live_bytes = pool->live_bytes;
    if (gets_stack && block.address && !address_map_put(&recorded_blocks, block.address, true))
        block.address = 0;
    pthread_mutex_unlock(&lock);
    if (gets_stack)
        events_record(block, call);
    else
        events_tally(block.kind, 1, block.amount);
}

void device_memory_freed(struct event_record block, const struct pool_totals *totals)
{
    pthread_mutex_lock(&lock);
    struct memory_record *pool = pool_numbered(block.pool);
    set_live(pool, pool->live_bytes > block.amount ? pool->live_bytes - block.amount : 0, totals);
    bool was_recorded = address_map_remove(&recorded_blocks, block.address);
    pthread_mutex_unlock(&lock);
    if (was_recorded) {
        struct event_record event = {
            .kind = EVENT_BLOCK_FREE, .pool = block.pool, .amount = block.address};
        recorder_write(RECORD_EVENT, &event, sizeof event);
    }
}

void device_memory_begin_capture(void)
{
    pthread_mutex_lock(&lock);
    memset(capture_peaks, 0, sizeof capture_peaks);
    pthread_mutex_unlock(&lock);
}

struct graph_scratch device_memory_end_capture(void)
{
    struct graph_scratch largest = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < used_pool_count; i++) {
        uint8_t pool = used_pools[i];
        if (capture_peaks[pool] > pools[pool].live_bytes + largest.bytes)
            largest = (struct graph_scratch){pool, capture_peaks[pool] - pools[pool].live_bytes};
    }
    pthread_mutex_unlock(&lock);
    return largest;
}

void device_memory_replay(struct graph_scratch scratch)
{
    pthread_mutex_lock(&lock);
    struct memory_record *pool = &pools[scratch.pool];
    if (pool->live_bytes + scratch.bytes > pool->peak_bytes)
        pool->peak_bytes = pool->live_bytes + scratch.bytes;
    pthread_mutex_unlock(&lock);
}

void device_memory_write_pools(void)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < used_pool_count; i++) {
        struct memory_record *pool = &pools[used_pools[i]];
        recorder_write(RECORD_MEMORY, pool, sizeof *pool);
        pool->peak_bytes = pool->live_bytes;
    }
    pthread_mutex_unlock(&lock);
}

void device_memory_reset_after_fork(void)
{
    /* Another thread may have been moving the map, so it is left behind, not unmapped. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    recorded_blocks = (struct address_map){0};
    memset(pools, 0, sizeof pools);
    used_pool_count = 0;
}
