#include "track/host/host_allocs.h"

#include "api/torch_symbols.h"
#include "loader/exports.h"
#include "loader/modules.h"
#include "track/events/events.h"
#include "track/events/progress.h"

enum {
    SAMPLE_PERIOD = 251, /* a prime, so that samples do not line up with a loop */
    MAX_SAMPLE_DELAY = 32,
    OWN_COUNTERS = 1024,
};

THREAD_LOCAL struct host_allocs_thread host_allocs_thread;

/* A thread's counter outlives it, since noticing its end would take a destructor, which allocates.
 * Once these have run out, new threads add to the shared tallies. */
static struct host_allocs_counter counters[OWN_COUNTERS], collected;
static _Atomic uint64_t threads_seen;

static THREAD_LOCAL bool has_claimed;
static atomic_uintptr_t sampled_start, sampled_end;

static void publish(struct host_allocs_thread *thread)
{
    if (!has_claimed) {
        uint64_t index = threads_seen++;
        thread->counter = index < OWN_COUNTERS ? &counters[index] : NULL;
        has_claimed = true;
    }
    if (thread->counter)
        atomic_store_explicit(&thread->counter->calls, thread->count, memory_order_relaxed);
    else
        events_tally(EVENT_HOST_ALLOC, 1, 0);
}

/* Taking a stack is not safe inside libc, the loader or the interpreter, which allocate while they
 * hold locks or have half-built frames. So a sample that is due waits for an allocation from
 * libstdc++, and goes without a stack if none comes soon. */
static void sample(struct host_allocs_thread *thread, const void *caller)
{
    struct address_range safe = {sampled_start, sampled_end};
    uint64_t weight = thread->count - thread->sampled_at;
    bool is_wanted =
        !thread->is_unsampled && events_step_is_examined() && safe.end && progress_is_training();
    if (is_wanted && caller && !range_holds(safe, (uintptr_t)caller)) {
        if (weight < SAMPLE_PERIOD + MAX_SAMPLE_DELAY)
            return;
        events_tally(EVENT_HOST_SAMPLE, 1, weight);
    } else if (is_wanted && recorder_enter()) {
        if (events_take_stack())
            events_record((struct event_record){.kind = EVENT_HOST_SAMPLE, .amount = weight}, NULL);
        recorder_leave();
    }
    thread->sampled_at = thread->count;
}

void host_allocs_count(size_t size, const void *caller)
{
    struct host_allocs_thread *thread = &host_allocs_thread;
    if (recorder_is_entered)
        return;
    thread->count++;
    publish(thread);
    if (thread->watcher)
        thread->watcher(size, (uintptr_t)__builtin_frame_address(0));
    if (thread->count - thread->sampled_at >= SAMPLE_PERIOD)
        sample(thread, caller);
    bool is_fast = thread->counter && !thread->watcher;
    thread->slow_path_at = is_fast ? thread->sampled_at + SAMPLE_PERIOD : 0;
}

void host_allocs_discount(unsigned calls)
{
    struct host_allocs_thread *thread = &host_allocs_thread;
    if (recorder_is_entered || !thread->counter || thread->count < calls)
        return;
    thread->count -= calls;
    thread->sampled_at = thread->sampled_at < thread->count ? thread->sampled_at : thread->count;
    publish(thread);
}

/* Only this thread writes to `total`, so no locked instruction is needed. */
static void add_unshared(_Atomic uint64_t *total, uint64_t amount)
{
    uint64_t before = atomic_load_explicit(total, memory_order_relaxed);
    atomic_store_explicit(total, before + amount, memory_order_relaxed);
}

void host_allocs_count_tensor(size_t size)
{
    struct host_allocs_counter *counter = host_allocs_thread.counter;
    if (counter) {
        add_unshared(&counter->tensor_bytes, size);
        add_unshared(&counter->tensors, 1);
    } else {
        events_tally(EVENT_CPU_TENSOR_ALLOC, 1, size);
    }
}

void host_allocs_watch(host_allocs_watcher *watcher)
{
    host_allocs_thread.watcher = watcher;
    host_allocs_thread.slow_path_at = 0;
}

void host_allocs_begin_sampling(void)
{
    void *function = exports_find((struct export_query){CXX_NEW, NULL, CXX_LIBRARY, NULL});
    struct address_range library = module_range((uintptr_t)function);
    sampled_start = library.start;
    sampled_end = library.end;
}

/* Raises `known` to `total`, and returns by how much. If two threads collect at once, the one with
 * the older total gets 0. */
static uint64_t take_increase(_Atomic uint64_t *known, uint64_t total)
{
    uint64_t before = *known;
    while (before < total && !atomic_compare_exchange_weak(known, &before, total))
        continue;
    return before < total ? total - before : 0;
}

struct new_counts {
    uint64_t calls, tensors, tensor_bytes;
};

/* What all threads have counted since the previous call. */
static struct new_counts take_new_counts(void)
{
    uint64_t calls = 0, tensors = 0, bytes = 0;
    for (size_t i = 0; i < threads_seen && i < OWN_COUNTERS; i++) {
        calls += counters[i].calls;
        tensors += counters[i].tensors;
        bytes += counters[i].tensor_bytes;
    }
    return (struct new_counts){take_increase(&collected.calls, calls),
                               take_increase(&collected.tensors, tensors),
                               take_increase(&collected.tensor_bytes, bytes)};
}

void host_allocs_collect(void)
{
    struct new_counts counts = take_new_counts();
    events_tally(EVENT_HOST_ALLOC, counts.calls, 0);
    events_tally(EVENT_CPU_TENSOR_ALLOC, counts.tensors, counts.tensor_bytes);
}

bool host_allocs_were_seen(void)
{
    return threads_seen > 0;
}

void host_allocs_reset_after_fork(void)
{
    take_new_counts(); /* they are the parent's, and are dropped */
    host_allocs_watch(NULL);
}
