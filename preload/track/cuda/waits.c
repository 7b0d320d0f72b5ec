#include "track/cuda/waits.h"

#include <stdatomic.h>

#include "base/compiler.h"
#include "base/hash.h"
#include "format/trace_waits.h"
#include "track/cuda/streams.h"
#include "track/events/progress.h"

enum {
    STREAM_SLOTS = 256
};

/* The streams on which training threads queued work, each with the last step in which they did. */
static struct training_stream {
    atomic_uintptr_t stream;
    _Atomic uint64_t step;
} training_streams[STREAM_SLOTS];

static THREAD_LOCAL struct {
    bool trains, has_queued, has_recorded;
    bool shares_stream;             /* its latest work went to a training stream */
    uint16_t last_kind, last_flags; /* of the latest event that was described */
} thread;

void waits_thread_trains(void)
{
    thread.trains = true;
}

static struct training_stream *slot_of(uintptr_t stream)
{
    return &training_streams[hash_word(0, stream) % STREAM_SLOTS];
}

/* A stream counts only if a training thread used it in this step or the last. One that was only
 * used for set-up may belong to another thread by now. */
static bool is_training_stream(uintptr_t stream)
{
    const struct training_stream *slot = slot_of(stream);
    return stream == STREAM_LEGACY || (slot->stream == stream && slot->step + 1 >= progress_step());
}

static void note_training_stream(uintptr_t stream)
{
    struct training_stream *slot = slot_of(stream);
    atomic_store_explicit(&slot->stream, stream, memory_order_relaxed);
    atomic_store_explicit(&slot->step, progress_step(), memory_order_relaxed);
}

/* No thread is in the background until training has begun, since any of them may turn out to
 * train. */
static bool is_background(void)
{
    return !thread.trains && !thread.shares_stream && !progress_hook() && progress_is_training();
}

static void use_stream(uintptr_t stream)
{
    thread.has_queued = true;
    if (stream && !thread.trains)
        thread.shares_stream = is_training_stream(stream);
    else if (stream && stream != STREAM_LEGACY)
        note_training_stream(stream);
}

void waits_work_queued(uintptr_t stream)
{
    use_stream(stream);
    if (!is_background())
        atomic_fetch_add_explicit(&progress.training_work, 1, memory_order_relaxed);
}

void waits_event_recorded(void)
{
    thread.has_recorded = true;
}

bool waits_thread_uses_gpu(void)
{
    return thread.has_queued || thread.has_recorded || thread.trains;
}

static bool awaits_copy(const struct event_record *event)
{
    return event->kind == EVENT_SYNC_STREAM && event->flags & EVENT_AWAITS_COPY;
}

static bool is_free_by_cache(const struct event_record *event)
{
    return trace_event_is_waiting_free(event) && event->flags & EVENT_FOR_CACHE;
}

static bool continues_last_wait(const struct event_record *event)
{
    const struct event_record last = {.kind = thread.last_kind, .flags = thread.last_flags};
    if (awaits_copy(event))
        return trace_event_is_pageable_download(&last);
    return is_free_by_cache(event) && is_free_by_cache(&last) && !(event->flags & EVENT_AFTER_WORK);
}

/* A thread that has queued nothing itself, and waits for the training streams, is taken to wait on
 * behalf of the training loop. */
static bool drains_training_work(const struct event_record *event)
{
    if (thread.has_queued)
        return false;
    if (event->kind == EVENT_SYNC_STREAM)
        return event->stream == TRACE_DEFAULT_STREAM || is_training_stream(event->stream);
    return event->kind == EVENT_SYNC_DEVICE || trace_event_is_waiting_free(event);
}

void waits_describe(struct event_record *event)
{
    uint64_t queued = atomic_load_explicit(&progress.training_work, memory_order_relaxed);
    bool is_in_background = is_background() && !drains_training_work(event);
    if (trace_event_waits(event)) {
        /* The copy that a sync waits for does not count as work queued since the last wait. */
        uint64_t own_copies = awaits_copy(event) ? 1 : 0;
        if (!is_in_background && queued > work_at_last_wait + own_copies)
            event->flags |= EVENT_AFTER_WORK;
        event->flags |= continues_last_wait(event) ? EVENT_SAME_WAIT : 0;
        /* A wait that depends on timing must not change the flags of the next one. */
        if (!(event->flags & EVENT_POLLED))
            work_at_last_wait = queued;
    }
    event->flags |= is_in_background ? EVENT_BACKGROUND : 0;
    thread.last_kind = event->kind;
    thread.last_flags = event->flags;
}

void waits_describe_copy(struct event_record *copy, uintptr_t stream)
{
    if (trace_event_waits(copy))
        use_stream(stream);
    else
        waits_work_queued(stream);
    waits_describe(copy);
}
