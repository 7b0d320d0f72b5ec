/* Stream capture and graphs. */
#include "nulldev/core/graphs.h"
#include "nulldev/core/transfers.h"
#include "nulldev/runtime/cudart.h"

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    if (!stream || stream == cudaStreamLegacy)
        return fail(cudaErrorStreamCaptureUnsupported);
    return null_capture_begin(stream) ? cudaSuccess : fail(cudaErrorIllegalState);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    if (!null_capture_of(stream))
        return fail(cudaErrorIllegalState);
    if (!null_capture_began_on(stream))
        return fail(cudaErrorStreamCaptureUnmatched);
    *pGraph = (cudaGraph_t)null_capture_end(stream);
    return *pGraph ? cudaSuccess : fail(cudaErrorStreamCaptureInvalidated);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus)
{
    *pCaptureStatus =
        null_capture_of(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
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
    struct null_graph *graph = null_capture_of(stream);
    if (id_out)
        *id_out = graph ? null_graph_number(graph) : 0;
    if (graph_out)
        *graph_out = (cudaGraph_t)graph;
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

/* Nodes are not handed out. One is reported, because PyTorch warns of a graph with none. */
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
    if (!graph)
        return fail(cudaErrorInvalidValue);
    *pGraphExec = (cudaGraphExec_t)null_graph_retain((struct null_graph *)graph);
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    return cudaGraphInstantiateWithFlags(pGraphExec, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    if (!graphExec)
        return fail(cudaErrorInvalidValue);
    if (null_graph_launch((struct null_graph *)graphExec, stream))
        return cudaSuccess;
    null_cause_of_last_read(); /* or the recorder would blame it on the next call */
    return fail(cudaErrorLaunchFailure);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    if (!graph)
        return fail(cudaErrorInvalidValue);
    null_graph_release((struct null_graph *)graph);
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return cudaGraphDestroy((cudaGraph_t)graphExec);
}
