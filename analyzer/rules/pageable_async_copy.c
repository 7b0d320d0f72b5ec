/* A "non-blocking" copy that uses pageable memory. A download waits; an upload may, if CUDA cannot
 * stage it at once. */
#include "detect/finding.h"

static int select_event(const struct event *event)
{
    gboolean is_pageable =
        event_is_host_copy(event) && !event->blocks && (event->record.flags & EVENT_PAGEABLE);
    return is_pageable ? event->record.kind : 0;
}

static void judge(struct finding *finding)
{
    gboolean is_download = finding->variant == EVENT_COPY_D2H;
    /* One small read a step is a logged loss, as it is with item(). */
    gboolean is_costly =
        finding->most_bytes > TRACE_LARGE_COPY || (is_download && finding->per_step > 1);
    finding->severity = is_costly ? SEVERITY_WARNING : SEVERITY_NOTE;
    finding->message =
        is_download
            ? "A non-blocking copy writes pageable memory, so it blocks after all: the host waits "
              "for all queued GPU work."
            : "A non-blocking copy reads pageable memory, so CUDA may block while it stages it.";
    if (finding_calls_cuda_directly(finding))
        finding->fix =
            "allocate the host buffer with cudaHostAlloc, or pin it with cudaHostRegister.";
    else if (is_download)
        finding->fix = "create the CPU tensor once with pin_memory=True, and wait for an event "
                       "before you read it.";
    else if (finding->origin->category == CATEGORY_DATA)
        finding->fix = "pin it: pin_memory=True in a DataLoader, or pin_memory() on the tensor.";
    else
        finding->fix = "create the CPU tensor once with pin_memory=True, and reuse it.";
}

const struct rule pageable_async_copy = {"pageable-async-copy", .select = select_event,
                                         .judge = judge, .blocks = TRUE};
