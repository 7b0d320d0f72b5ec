#include "scope/host_allocs.h"

#include "api/torch_symbols.h"
#include "core/exports.h"
#include "scope/events.h"
#include "stack/modules.h"

enum {
    SAMPLE_PERIOD = 251, /* a prime, so that it does not keep step with a loop */
    OWN_COUNTERS = 1024,
    CACHE_LINE = 64,
};

THREAD_LOCAL struct host_allocs_thread host_allocs_thread;

/* A thread's counter outlives it, since noticing its end would take a destructor, which allocates.
 * Once these have run out, new threads share one. */
static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t count;
} counters[OWN_COUNTERS];
static _Atomic uint64_t threads_seen, shared_count, taken;

static THREAD_LOCAL bool has_claimed;
static atomic_uintptr_t sampled_start, sampled_end;

static void publish(struct host_allocs_thread *thread)
{
    if (!has_claimed) {
        uint64_t index = threads_seen++;
        thread->published = index < OWN_COUNTERS ? &counters[index].count : NULL;
        has_claimed = true;
    }
    if (thread->published)
        atomic_store_explicit(thread->published, thread->count, memory_order_relaxed);
    else
        atomic_fetch_add_explicit(&shared_count, 1, memory_order_relaxed);
}

/* libc, the loader and the interpreter allocate while they hold locks or half-made frames that
 * taking a stack needs. So a sample that is due waits for an allocation from C++. */
static void sample(struct host_allocs_thread *thread, const void *caller)
{
    struct address_range safe = {sampled_start, sampled_end};
    if (safe.end && events_step_is_examined()) {
        if ((caller && !range_holds(safe, (uintptr_t)caller)) || !recorder_enter())
            return;
        if (events_take_stack())
            events_record((struct event_record){.kind = EVENT_HOST_SAMPLE,
                                                .amount = thread->count - thread->sampled_at},
                          NULL);
        recorder_leave();
    }
    thread->sampled_at = thread->count;
}

void host_allocs_attend(size_t size, const void *caller)
{
    struct host_allocs_thread *thread = &host_allocs_thread;
    publish(thread);
    if (thread->watcher)
        thread->watcher(size, (uintptr_t)__builtin_frame_address(0));
    if (thread->count - thread->sampled_at >= SAMPLE_PERIOD)
        sample(thread, caller);
    bool is_fast = thread->published && !thread->watcher;
    thread->attend_at = is_fast ? thread->sampled_at + SAMPLE_PERIOD : 0;
}

void host_allocs_watch(host_allocs_watcher *watcher)
{
    host_allocs_thread.watcher = watcher;
    host_allocs_thread.attend_at = 0;
}

void host_allocs_begin_sampling(void)
{
    void *function = exports_find((struct export_query){CXX_NEW, NULL, CXX_LIBRARY, NULL});
    struct address_range library = module_range((uintptr_t)function);
    sampled_start = library.start;
    sampled_end = library.end;
}

uint64_t host_allocs_take(void)
{
    uint64_t total = shared_count;
    uint64_t threads = threads_seen;
    for (size_t i = 0; i < threads && i < OWN_COUNTERS; i++)
        total += atomic_load_explicit(&counters[i].count, memory_order_relaxed);
    /* Of two threads that take at once, the one with the older total gets nothing. */
    uint64_t before = taken;
    while (before < total && !atomic_compare_exchange_weak(&taken, &before, total))
        continue;
    return before < total ? total - before : 0;
}

bool host_allocs_were_seen(void)
{
    return threads_seen > 0;
}

void host_allocs_reset_after_fork(void)
{
    host_allocs_take();
    host_allocs_watch(NULL);
    sampled_end = 0;
}
