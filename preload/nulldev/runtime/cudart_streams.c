/* Streams and events. Work runs as it is queued, but backlog.h decides when a query reports it
 * done. */
#include "nulldev/core/backlog.h"
#include "nulldev/core/graphs.h"
#include "nulldev/runtime/cudart.h"

enum {
    /* A stream's priority is kept in the low bits of its handle. The lowest stays 0, because
     * PyTorch uses it to tell its own streams from others. */
    PRIORITY_BITS = 15,
    GREATEST_PRIORITY = -5,
    /* An event's handle says whether it keeps time, and which code created it. */
    TIMER_BIT = 2,
    OWNERS = 4096,
    OWNER_SHIFT = 48,
};

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    if (leastPriority)
        *leastPriority = 0;
    if (greatestPriority)
        *greatestPriority = GREATEST_PRIORITY;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned int flags, int priority)
{
    int rank = priority > 0 ? 0 : priority < GREATEST_PRIORITY ? -GREATEST_PRIORITY : -priority;
    *pStream = (cudaStream_t)((char *)null_new_handle() + (ptrdiff_t)2 * rank);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    return cudaStreamCreateWithPriority(pStream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    return cudaStreamCreateWithFlags(pStream, 0);
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int *priority)
{
    bool is_default = hStream == cudaStreamLegacy || hStream == cudaStreamPerThread;
    *priority = is_default ? 0 : -(int)((uintptr_t)hStream & PRIORITY_BITS) / 2;
    return cudaSuccess;
}

static cudaError_t refuse_if_captured(cudaStream_t stream)
{
    const struct null_graph *graph = null_capture_of(stream);
    if (graph)
        null_capture_spoil(graph);
    return graph ? fail(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    null_backlog_drain();
    return refuse_if_captured(stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    null_backlog_drain();
    if (!null_latest_capture())
        return cudaSuccess;
    null_capture_spoil(NULL);
    return fail(cudaErrorStreamCaptureUnsupported);
}

/* "Not ready" is an answer: it does not become the last error. */
cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    cudaError_t error = refuse_if_captured(stream);
    return !error && null_backlog_has_stream(stream) ? cudaErrorNotReady : error;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return null_backlog_has_event(event) ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    null_backlog_wait_for(event);
    return cudaSuccess;
}

/* A caller's offset in its page is the same in every run, wherever its library is loaded. */
static cudaError_t create_event(cudaEvent_t *event, unsigned flags, const void *caller)
{
    uintptr_t owner = (uintptr_t)caller % OWNERS + 1;
    uintptr_t marks = owner << OWNER_SHIFT | (flags & cudaEventDisableTiming ? 0 : TIMER_BIT);
    *event = (cudaEvent_t)((char *)null_new_handle() + marks);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    return create_event(event, flags, __builtin_return_address(0));
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return create_event(event, cudaEventDefault, __builtin_return_address(0));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    uintptr_t handle = (uintptr_t)event;
    null_event_recorded(event, stream);
    null_backlog_add_event(
        (struct null_work){stream, event, handle >> OWNER_SHIFT, handle & TIMER_BIT});
    return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned int flags)
{
    return cudaEventRecord(event, flags & cudaEventRecordExternal ? NULL : stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    null_event_awaited(event, stream);
    return cudaSuccess;
}

/* There is no GPU time to report. The result is constant, so that autotuners make the same choice
 * in every run. It is long, because they repeat a kernel until enough time has passed. */
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    *ms = 1000;
    return cudaSuccess;
}
