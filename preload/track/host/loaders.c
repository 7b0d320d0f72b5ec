#include "track/host/loaders.h"

#include <sched.h>
#include <stdio.h>

#include "base/cpu_count.h"
#include "track/events/progress.h"
#include "track/host/host_clock.h"
#include "write/recorder.h"

struct iterator {
    const void *address;
    uint64_t used_at;
    struct loader_record facts;
    char dataset[48];
};

/* Any thread may start workers. It holds this for a search of the table, and so spinning is enough.
 */
static atomic_flag is_busy = ATOMIC_FLAG_INIT;
static struct iterator iterators[LOADERS_KEPT];
static uint64_t uses;

static void lock(void)
{
    while (atomic_flag_test_and_set(&is_busy))
        sched_yield();
}

/* An iterator's end is not seen. So a new one takes the place of the one that was used longest ago,
 * or of one of the other kind whose address it got. */
static struct iterator *find(const void *address, bool has_workers)
{
    struct iterator *found = iterators;
    for (struct iterator *at = iterators; at < iterators + LOADERS_KEPT; at++) {
        if (at->address == address || at->used_at < found->used_at)
            found = at;
        if (at->address == address)
            break;
    }
    uint32_t kind = has_workers ? LOADER_HAS_WORKERS : 0;
    if (found->address != address || (found->facts.flags & LOADER_HAS_WORKERS) != kind)
        *found = (struct iterator){address, .facts.flags = kind};
    found->used_at = ++uses;
    return found;
}

static void write_span(struct iterator *iterator, struct host_span_record span)
{
    if (!progress_is_training() || recorder_only_counts())
        return;
    iterator->facts.cpus = cpu_count();
    span.cause = SPAN_LOADER;
    recorder_define(0, RECORD_LOADER, &iterator->facts, sizeof iterator->facts,
                    (const char *[]){iterator->dataset, NULL});
    host_clock_write_span(span, NULL);
}

void loaders_add_start(const void *iterator, struct loader_record facts, const char *dataset,
                       struct host_span_record span)
{
    lock();
    struct iterator *kept = find(iterator, true);
    kept->facts = facts;
    kept->facts.flags |= LOADER_HAS_WORKERS | LOADER_NEW_WORKERS | LOADER_FIRST_BATCH;
    snprintf(kept->dataset, sizeof kept->dataset, "%s", dataset);
    struct iterator copy = *kept;
    atomic_flag_clear(&is_busy);
    copy.facts.flags = facts.flags | LOADER_HAS_WORKERS | LOADER_STARTS;
    if (span.count > 0)
        write_span(&copy, span);
}

void loaders_add_batch(const void *iterator, bool has_workers, struct host_span_record span)
{
    lock();
    struct iterator *kept = find(iterator, has_workers), copy = *kept;
    bool has_span = span.count > 0 && (span.duration_ns >= TRACE_SHORTEST_SPAN_NS ||
                                       kept->facts.flags & LOADER_NEW_WORKERS);
    kept->facts.flags &= ~(uint32_t)(LOADER_FIRST_BATCH | (has_span ? LOADER_NEW_WORKERS : 0));
    kept->facts.quick_batches = has_span ? 0 : kept->facts.quick_batches + (uint32_t)span.count;
    atomic_flag_clear(&is_busy);
    if (has_span)
        write_span(&copy, span);
}

void loaders_reset_after_fork(void)
{
    atomic_flag_clear(&is_busy);
}
