/* A "non-blocking" copy that uses pageable memory. CUDA may block in it, so it is no proven sync.
 */
#include "detect/finding.h"

static int select_event(const struct event *event)
{
    gboolean may_block =
        event_is_host_copy(event) && !event->blocks && (event->record.flags & EVENT_PAGEABLE);
    return may_block ? event->record.kind : 0;
}

static void judge(struct finding *finding)
{
    finding->severity = finding->most_bytes > TRACE_LARGE_COPY ? SEVERITY_WARNING : SEVERITY_NOTE;
    finding->message =
        finding->variant == EVENT_COPY_H2D
            ? "A non-blocking copy reads pageable memory, so CUDA may block while it stages it."
            : "A non-blocking copy writes pageable memory, so CUDA may block until it is done.";
    if (finding_calls_cuda_directly(finding))
        finding->fix =
            "allocate the host buffer with cudaHostAlloc, or pin it with cudaHostRegister.";
    else if (finding->origin->category == CATEGORY_DATA)
        finding->fix = "pin it: pin_memory=True in a DataLoader, or pin_memory() on the tensor.";
    else
        finding->fix = "create the CPU tensor once with pin_memory=True, and reuse it.";
}

const struct detector pageable_async_copy = {"pageable-async-copy", .select = select_event,
                                             .judge = judge};
