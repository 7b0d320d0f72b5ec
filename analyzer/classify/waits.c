#include "classify/waits.h"

#include "base/containers.h"
#include "classify/origin.h"

/* What a thread has done so far. */
struct thread {
    struct event *last_copy;
    struct event *last_wait; /* of those that are counted */
    bool has_unawaited_work; /* work was queued before a wait that is not counted */
};

static enum wait_kind kind_of_call(const struct event *event)
{
    const struct event_record *record = &event->record;
    switch (record->kind) {
    case EVENT_SYNC_DEVICE:
        return WAIT_DEVICE;
    case EVENT_SYNC_STREAM:
        return WAIT_STREAM;
    case EVENT_SYNC_EVENT:
        return WAIT_EVENT;
    case EVENT_QUERY_LOOP:
        return WAIT_QUERY_LOOP;
    default:
        break;
    }
    if (event->blocks)
        return WAIT_BLOCKING_COPY;
    if (trace_event_is_pageable_download(record))
        return WAIT_PAGEABLE_DOWNLOAD;
    return trace_event_is_waiting_free(record) ? WAIT_FREE : WAIT_NONE;
}

/* A caching allocator queries its events at each allocation and continues whatever the answer, so
 * its queries are not a wait. It only waits in order to release memory. */
static enum wait_kind kind_of(const struct event *event)
{
    enum wait_kind kind = kind_of_call(event);
    if (kind == WAIT_NONE || !event->origin->in_allocator)
        return kind;
    return kind == WAIT_QUERY_LOOP ? WAIT_NONE : WAIT_FREE;
}

/* A collective's worker threads and autograd's are not background threads, because the training
 * thread waits for them. */
static bool is_in_background(const struct event *event)
{
    const struct origin *origin = event->origin;
    return event->record.flags & EVENT_BACKGROUND && !origin_is_collectives_thread(origin) &&
           origin->category != CATEGORY_BACKWARD;
}

static enum wait_thread thread_of(const Timeline *timeline, const struct event *event)
{
    if (event->record.thread == timeline->main_thread)
        return THREAD_MAIN;
    gboolean in_pass = event->origin->category == CATEGORY_BACKWARD || event->hook;
    return in_pass ? THREAD_AUTOGRAD : THREAD_OTHER;
}

static guint64 stream_of(const Timeline *timeline, const struct event *event)
{
    guint kind = event->record.kind;
    if (!timeline->sees_all_waits)
        return TRACE_UNKNOWN_STREAM;
    /* cudaMemcpy uses the default stream. An asynchronous upload later gets the stream of the sync
     * that makes it block. */
    if (kind == EVENT_COPY_H2D)
        return TRACE_DEFAULT_STREAM;
    bool has_stream = kind == EVENT_COPY_D2H || kind == EVENT_SYNC_STREAM ||
                      kind == EVENT_SYNC_EVENT || kind == EVENT_QUERY_LOOP;
    return has_stream ? event->record.stream : TRACE_UNKNOWN_STREAM;
}

static struct host_wait wait_at(const Timeline *timeline, const struct event *event)
{
    guint flags = event->record.flags;
    /* Which of the allocator's blocks still have pending events depends on how far the GPU is
     * behind. */
    bool is_allocator_event = event->origin->in_allocator && event->record.kind == EVENT_SYNC_EVENT;
    return (struct host_wait){.kind = kind_of(event),
                              .thread = thread_of(timeline, event),
                              .after_work = flags & EVENT_AFTER_WORK,
                              .is_background = is_in_background(event),
                              .depends_on_timing = flags & EVENT_POLLED || is_allocator_event,
                              .follows_query = flags & EVENT_AFTER_QUERY,
                              .stream = stream_of(timeline, event)};
}

static bool is_for_cache(const struct event *event)
{
    return event->origin->in_allocator || event->record.flags & EVENT_FOR_CACHE;
}

/* One empty_cache() is one wait. How many blocks it frees varies, and after the first the GPU has
 * nothing left to do. */
static bool continues_freeing(const struct event *last, const struct event *event)
{
    return last && last->wait.kind == WAIT_FREE && event->wait.kind == WAIT_FREE &&
           is_for_cache(last) && is_for_cache(event) && !event->wait.after_work &&
           last->step == event->step;
}

/* `sync` ends the wait of a blocking copy. The copy's duration already includes the sync's. */
static void end_copy(struct event *copy, const struct host_wait *sync)
{
    copy->wait.after_work |= sync->after_work;
    copy->wait.stream = sync->stream;
}

static void add_event(const Timeline *timeline, struct thread *thread, struct event *event)
{
    struct host_wait wait = wait_at(timeline, event);
    if (event_is_host_copy(event))
        thread->last_copy = event;
    if (event->ends_copy) {
        end_copy(thread->last_copy, &wait);
        return;
    }
    wait.after_work |= thread->has_unawaited_work;
    /* A wait that depends on timing, or that is exempt, happens only in some steps. It must not
     * change how the next wait is classified, so its pending work is carried over. */
    bool is_counted =
        wait.kind != WAIT_NONE && !wait.depends_on_timing && !event->origin->is_exempt;
    thread->has_unawaited_work = wait.after_work && !is_counted;
    if (wait.kind != WAIT_NONE)
        event->wait = wait;
    if (is_counted && continues_freeing(thread->last_wait, event))
        event->wait = (struct host_wait){0};
    else if (is_counted)
        thread->last_wait = event;
}

void classify_waits(Timeline *timeline)
{
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        if (!event_is_host_copy(event) && !trace_event_waits(&event->record))
            continue;
        g_assert(event->origin);
        struct thread *thread =
            table_get_or_add(threads, GUINT_TO_POINTER(event->record.thread), sizeof *thread);
        add_event(timeline, thread, event);
    }
}
