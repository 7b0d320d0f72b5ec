/* Counts each thread's calls of the malloc family and its CPU tensors, and samples stacks.
 *
 * Counting may run before any constructor and inside any other allocator: it takes no lock, and
 * calls nothing that allocates. */
#pragma once

#include <stdatomic.h>

#include "write/recorder.h"

typedef void host_allocs_watcher(size_t size, uintptr_t stack_depth);

/* Only its own thread writes to one, so counting needs no locked instruction. */
struct host_allocs_counter {
    _Alignas(64) _Atomic uint64_t calls;
    _Atomic uint64_t tensors;
    _Atomic uint64_t tensor_bytes;
};

struct host_allocs_thread {
    uint64_t count;
    uint64_t slow_path_at;               /* the count from which calls leave the fast path */
    struct host_allocs_counter *counter; /* NULL before the first call, or if there was none left */
    uint64_t sampled_at;
    host_allocs_watcher *watcher;
    bool is_unsampled;
};

extern THREAD_LOCAL struct host_allocs_thread host_allocs_thread;

/* The fast path. If it returns false, host_allocs_count must be called instead. */
static inline bool host_allocs_count_quickly(void)
{
    struct host_allocs_thread *thread = &host_allocs_thread;
    uint64_t count = thread->count + 1;
    if (__builtin_expect(count >= thread->slow_path_at || recorder_is_entered, 0))
        return false;
    thread->count = count;
    atomic_store_explicit(&thread->counter->calls, count, memory_order_relaxed);
    return true;
}

/* `caller` is the return address, or NULL for a call that is known to come from C++. */
void host_allocs_count(size_t size, const void *caller);

/* Subtracts calls that the thread has just made, or is about to make. */
void host_allocs_discount(unsigned calls);

/* A CPU tensor that gets no stack. */
void host_allocs_count_tensor(size_t size);

/* Tells `watcher` of each allocation on this thread, until it is replaced by NULL. */
void host_allocs_watch(host_allocs_watcher *watcher);

/* While this is set, the thread's allocations are counted, and get no stacks. */
static inline void host_allocs_pause_sampling(bool is_paused)
{
    host_allocs_thread.is_unsampled = is_paused;
}

/* The rest are called inside the recorder. */

/* Lets stacks be sampled under C++'s operator new. It calls the loader: hold no lock. */
void host_allocs_begin_sampling(void);

/* Adds what all threads have counted since the last time to the tallies of events. */
void host_allocs_collect(void);

bool host_allocs_were_seen(void);

void host_allocs_reset_after_fork(void);
