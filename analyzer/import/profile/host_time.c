/* The parts of the training thread's time that a profile shows: input, and waits for the GPU. */
#include <string.h>

#include "format/trace_waits.h"
#include "import/profile/replay.h"

static guint64 *part_ns(struct replay *replay, enum host_part part)
{
    return &replay->host.time.part_ns[part - 1];
}

void replay_begin_batch(struct replay *replay, struct thread *thread, const struct span *range)
{
    struct host_replay *host = &replay->host;
    if (host->batch || range->thread != replay->profile->main_thread)
        return;
    host->batch = range;
    replay->flags |= PROFILE_HAS_LOADER;
    host->needs_line = profile_has_only_call_stacks(replay->profile);
    host->span = (struct host_span_record){
        .stack = replay_stack(replay, thread),
        .part = HOST_INPUT,
        .cause = SPAN_LOADER,
        .flags = replay->training_work > thread->work_at_last_wait ? SPAN_AFTER_WORK : 0,
        .time_ns = replay_time(replay, range->start_ns),
        .duration_ns = range->duration_ns,
        .count = 1};
}

void replay_locate_batch(struct replay *replay, struct thread *thread, const struct span *frames)
{
    struct host_replay *host = &replay->host;
    if (host->batch && host->needs_line && frames->thread == host->batch->thread) {
        host->span.stack = replay_stack(replay, thread);
        host->needs_line = FALSE;
    }
}

void replay_end_batch(struct replay *replay, gint64 now_ns)
{
    struct host_replay *host = &replay->host;
    if (!host->batch || now_ns < span_end(host->batch))
        return;
    const char *name = profile_name(replay->profile, host->batch->name)->text;
    host->batch = NULL;
    host->span.nested_ns = MIN(host->span.nested_ns, host->span.duration_ns);
    *part_ns(replay, HOST_INPUT) += host->span.duration_ns - host->span.nested_ns;
    if (host->span.duration_ns < TRACE_SHORTEST_SPAN_NS) {
        host->quick_batches++;
        return;
    }
    struct loader_record loader = {
        .flags = strstr(name, LOADER_CLASS_WITH_WORKERS) ? LOADER_HAS_WORKERS : 0,
        .quick_batches = host->quick_batches};
    host->quick_batches = 0;
    trace_writer_add(replay->writer, RECORD_LOADER, &loader, sizeof loader, NULL);
    trace_writer_add(replay->writer, RECORD_HOST_SPAN, &host->span, sizeof host->span, NULL);
}

/* An upload from pageable memory may wait in the copy, and leave nothing for its sync. */
static gboolean waits_for_gpu(const struct event_record *event)
{
    return trace_event_waits(event) ||
           (event->kind == EVENT_COPY_H2D && event->flags & EVENT_PAGEABLE);
}

void replay_count_host_time(struct replay *replay, const struct span *span,
                            const struct event_record *event)
{
    struct host_replay *host = &replay->host;
    gboolean is_training =
        span->thread == replay->profile->main_thread || replay->threads[span->thread].runs_backward;
    if (is_training && waits_for_gpu(event) && span != replay->profile->closing_sync) {
        *part_ns(replay, HOST_GPU) += event->duration_ns;
        host->span.nested_ns += host->batch ? event->duration_ns : 0;
    }
    if (span_ends_step(span)) {
        trace_writer_add(replay->writer, RECORD_HOST_TIME, &host->time, sizeof host->time, NULL);
        host->time = (struct host_time_record){0};
    }
}
