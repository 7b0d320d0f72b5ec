/* Counts each thread's calls of the malloc family, and takes the stacks of a few.
 *
 * Counting may run before any constructor and inside any other allocator: it takes no lock, and
 * calls nothing that allocates. */
#pragma once

#include <stdatomic.h>

#include "core/recorder.h"

typedef void host_allocs_watcher(size_t size, uintptr_t stack_depth);

struct host_allocs_thread {
    uint64_t count;
    uint64_t attend_at; /* the count from which calls leave the fast path */
    _Atomic uint64_t *published;
    uint64_t sampled_at;
    host_allocs_watcher *watcher;
};

extern THREAD_LOCAL struct host_allocs_thread host_allocs_thread;

void host_allocs_attend(size_t size, const void *caller);

/* `caller` is the return address, or NULL for a call that is known to come from C++. */
static inline void host_allocs_count(size_t size, const void *caller)
{
    struct host_allocs_thread *thread = &host_allocs_thread;
    if (recorder_is_entered)
        return;
    if (++thread->count < thread->attend_at)
        atomic_store_explicit(thread->published, thread->count, memory_order_relaxed);
    else
        host_allocs_attend(size, caller);
}

/* Tells `watcher` of each allocation on this thread, until it is replaced by NULL. */
void host_allocs_watch(host_allocs_watcher *watcher);

/* The rest are called inside the recorder. */

/* Lets stacks be sampled under C++'s operator new. It calls the loader: hold no lock. */
void host_allocs_begin_sampling(void);

/* All threads' calls since the last time. */
uint64_t host_allocs_take(void);

bool host_allocs_were_seen(void);

void host_allocs_reset_after_fork(void);
