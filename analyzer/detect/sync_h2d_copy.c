/* A copy from the host that waits for the GPU. */
#include "detect/finding.h"

#define WAITS "with a blocking copy, so the host waits for all queued GPU work."

static const struct advice by_operation[] = {
    {"tensor as_tensor asarray new_tensor", NULL,
     "A tensor is built from Python values and sent to the GPU " WAITS,
     "build it once outside the loop; for a scalar, use torch.full((), value, device=...) or "
     "pass the number itself."},
    {"__getitem__", NULL, "An index held in a list or a CPU tensor is sent to the GPU " WAITS,
     "use a slice, or keep the index in a tensor on the GPU that is made once."},
    {"__setitem__", NULL, "The value or the index of an assignment is sent to the GPU " WAITS,
     "use t[i].fill_(value) or masked_fill_, and keep index tensors on the GPU."},
    {NULL, NULL, "A CPU tensor is copied to the GPU " WAITS,
     "create it on the device, or pin it and pass non_blocking=True."},
};

static const struct advice for_batch[] = {
    {NULL, NULL, "Input data is copied to the GPU " WAITS,
     "pin it (pin_memory=True in a DataLoader) and pass non_blocking=True. If it is a mask or "
     "noise, create it on the device."},
};

static const struct advice for_cuda_call[] = {
    {NULL, NULL, "Host memory is copied to the GPU " WAITS,
     "copy from pinned memory (cudaHostAlloc) with cudaMemcpyAsync, and do not wait for it: "
     "later work on the stream is ordered after it."},
};

static int select_event(const struct event *event)
{
    return event->record.kind == EVENT_COPY_H2D && event->blocks;
}

static void judge(struct finding *finding)
{
    gboolean in_data = finding->origin->category == CATEGORY_DATA;
    /* A benchmark's batch never changes, and is still its input. */
    finding->severity =
        in_data || finding->origin->is_input_batch ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding_advise(finding, finding_calls_cuda_directly(finding) ? for_cuda_call
                            : in_data                            ? for_batch
                                                                 : by_operation);
}

const struct detector sync_h2d_copy = {"sync-h2d-copy", .select = select_event, .judge = judge,
                                       .blocks = TRUE};
