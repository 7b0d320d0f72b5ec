/* A sync that is no part of a blocking copy. */
#include "detect/finding.h"

enum variant {
    DEVICE = 1,
    STREAM,
    EVENT,
    OVERLAPPED_COPY,
    IN_COLLECTIVE,
    POLLED,
};

static const struct {
    enum severity severity;
    const char *message;
    const char *fix;
} verdicts[] = {
    [DEVICE] = {SEVERITY_WARNING,
                "The host waits for the whole GPU, which then idles until more work is queued.",
                "remove it: CUDA keeps work in order. To time a step, record events and read them "
                "later."},
    [STREAM] = {SEVERITY_WARNING,
                "The host waits for a stream, which then idles until more work is queued.",
                "remove it, or make one stream wait for the other on the GPU (wait_stream, "
                "cudaStreamWaitEvent)."},
    [EVENT] = {SEVERITY_WARNING, "The host waits for an event on the GPU.",
               "let a stream wait for it instead (wait_event, cudaStreamWaitEvent), or poll it "
               "with query()."},
    [OVERLAPPED_COPY] = {SEVERITY_NOTE,
                         "The host waits for an earlier non-blocking copy, while the GPU has "
                         "later work to do.",
                         "none is needed, unless it blocks for long: then wait for it later."},
    [IN_COLLECTIVE] =
        {SEVERITY_NOTE,
         "A collective's own thread waits for the GPU, to send a tensor from host memory.",
         "for tensors on the GPU, use the NCCL backend."},
    [POLLED] = {SEVERITY_NOTE,
                "The host asks whether the GPU is done, and then waits for it. How often depends "
                "on how far the GPU is behind.",
                "none is needed if this only keeps the host from running too far ahead. To limit "
                "it, set a budget for polled_syncs."},
};

/* In a profile, the job's own thread may have no Python either. */
static gboolean is_on_collectives_thread(const struct origin *origin)
{
    if (origin->is_vague)
        return g_str_has_prefix(origin->location->function, "gloo:");
    return origin->category == CATEGORY_NET && origin->location->kind != FRAME_PYTHON &&
           !origin->user;
}

static int select_event(const struct event *event)
{
    if (!event_is_sync(event) || event->ends_copy)
        return 0;
    if (event->record.flags & EVENT_POLLED)
        return POLLED;
    if (is_on_collectives_thread(event->origin))
        return IN_COLLECTIVE;
    if (event->record.kind == EVENT_SYNC_EVENT)
        return event->record.flags & EVENT_AWAITS_COPY ? OVERLAPPED_COPY : EVENT;
    return event->record.kind == EVENT_SYNC_DEVICE ? DEVICE : STREAM;
}

static void judge(struct finding *finding)
{
    finding->severity = verdicts[finding->variant].severity;
    finding->message = verdicts[finding->variant].message;
    finding->fix = verdicts[finding->variant].fix;
    if (finding->severity == SEVERITY_WARNING && finding_is_in_every_hook(finding)) {
        finding->severity = SEVERITY_ERROR;
        finding->message = "The host waits for the GPU in hook after hook, so the backward pass "
                           "never runs ahead of it.";
        finding->fix = "let one stream wait for the other on the GPU (wait_stream, wait_event), or "
                       "wait once, after the pass.";
    }
}

const struct detector explicit_sync = {"explicit-sync", .select = select_event, .judge = judge,
                                       .blocks = TRUE};
