/* Streams, events and graphs. All work is done by the time it is queued, so only capture has
 * state. */
#include "nulldev/runtime/cudart.h"

enum {
    MAX_CAPTURES = 16,
    /* A stream's priority is kept in the low bits of its handle. Not in the lowest: PyTorch tells
     * its own streams from others by that one. */
    PRIORITY_BITS = 15,
    GREATEST_PRIORITY = -5,
};

static struct capture {
    _Atomic cudaStream_t stream;
    cudaGraph_t graph;
} captures[MAX_CAPTURES];

static struct capture *capture_of(cudaStream_t stream)
{
    for (size_t i = 0; stream && i < MAX_CAPTURES; i++)
        if (captures[i].stream == stream)
            return &captures[i];
    return NULL;
}

bool is_capturing(cudaStream_t stream)
{
    return capture_of(stream) != NULL;
}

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

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return is_capturing(stream) ? fail(cudaErrorStreamCaptureUnsupported) : cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return cudaStreamSynchronize(stream);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    *event = null_new_handle();
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    return cudaEventCreate(event);
}

/* There is no GPU time to tell. It is not 0, because callers divide by it. */
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    *ms = 0.001F;
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    if (!stream || stream == cudaStreamLegacy)
        return fail(cudaErrorStreamCaptureUnsupported);
    for (size_t i = 0; i < MAX_CAPTURES && !is_capturing(stream); i++) {
        cudaStream_t unused = NULL;
        if (atomic_compare_exchange_strong(&captures[i].stream, &unused, stream)) {
            captures[i].graph = null_new_handle();
            return cudaSuccess;
        }
    }
    return fail(cudaErrorIllegalState);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    struct capture *capture = capture_of(stream);
    if (!capture)
        return fail(cudaErrorIllegalState);
    *pGraph = capture->graph;
    capture->stream = NULL;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus)
{
    *pCaptureStatus =
        is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     enum cudaStreamCaptureStatus *captureStatus_out,
                                     unsigned long long *id_out, cudaGraph_t *graph_out,
                                     const cudaGraphNode_t **dependencies_out,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData **edgeData_out,
#endif
                                     size_t *numDependencies_out)
{
    const struct capture *capture = capture_of(stream);
    cudaGraph_t graph = capture ? capture->graph : NULL;
    if (id_out)
        *id_out = (uintptr_t)graph;
    if (graph_out)
        *graph_out = graph;
    if (dependencies_out)
        *dependencies_out = NULL;
#if CUDART_VERSION >= 13000
    if (edgeData_out)
        *edgeData_out = NULL;
#endif
    if (numDependencies_out)
        *numDependencies_out = 0;
    return cudaStreamIsCapturing(stream, captureStatus_out);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    static _Thread_local enum cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
    enum cudaStreamCaptureMode previous = current;
    current = *mode;
    *mode = previous;
    return cudaSuccess;
}

/* Nodes are not kept. One is reported, because PyTorch warns of a graph with none. */
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes)
{
    if (nodes)
        return (cudaError_t)REFUSE("cudaGraphGetNodes for the nodes themselves");
    *numNodes = 1;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    *pGraphExec = null_new_handle();
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    return cudaGraphInstantiateWithFlags(pGraphExec, graph, flags);
}
