/* The calls of a CUDA runtime that reach the simulated GPU. In front of the
 * null device it passes them on. Alone, a kernel is its own name, and takes grid.x microseconds. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "simulated_gpu.h"

enum {
    COPY_NS = 5000,
    MAX_GRAPHS = 16,
};

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))
#define PASS_ON(function, ...) (NEXT(function) ? NEXT(function)(__VA_ARGS__) : cudaSuccess)

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    bool is_alone = !NEXT(cudaLaunchKernel);
    if (!func)
        return cudaErrorInvalidDeviceFunction;
    simulated_gpu_queue((struct simulated_call){.name = is_alone ? func : "kernel",
                                                .duration_ns = is_alone ? (uint64_t)gridDim.x * 1000
                                                                        : FOREIGN_KERNEL_NS});
    return PASS_ON(cudaLaunchKernel, func, gridDim, blockDim, args, sharedMem, stream);
}

/* CUDA 13's compiler calls this in place of cudaLaunchKernel. */
cudaError_t __cudaLaunchKernel(void *kernel, dim3 grid, dim3 block, void **args, size_t shared,
                               cudaStream_t stream)
{
    simulated_gpu_queue(
        (struct simulated_call){.name = "kernel", .duration_ns = FOREIGN_KERNEL_NS});
    return PASS_ON(__cudaLaunchKernel, kernel, grid, block, args, shared, stream);
}

static const struct simulated_graph *last_capture;
static struct {
    cudaGraphExec_t handle;
    const struct simulated_graph *graph;
} instances[MAX_GRAPHS];
static size_t instance_count;

/* PyTorch instantiates a graph as soon as it is captured. */
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    cudaError_t error = PASS_ON(cudaGraphInstantiateWithFlags, pGraphExec, graph, flags);
    if (error == cudaSuccess && instance_count < MAX_GRAPHS) {
        instances[instance_count].handle = *pGraphExec;
        instances[instance_count++].graph = last_capture;
    }
    return error;
}

/* A graph that was never captured has three kernels. */
cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    struct simulated_call call = {.name = "node", .duration_ns = 1000, .more = 2};
    for (size_t i = 0; i < instance_count; i++)
        if (instances[i].handle == graphExec)
            call.graph = instances[i].graph;
    simulated_gpu_queue(call);
    return PASS_ON(cudaGraphLaunch, graphExec, stream);
}

static bool is_pinned(const void *address)
{
    struct cudaPointerAttributes attributes = {0};
    return PASS_ON(cudaPointerGetAttributes, &attributes, address) == cudaSuccess &&
           attributes.type == cudaMemoryTypeHost;
}

static void copy(const void *dst, const void *src, size_t bytes, enum cudaMemcpyKind kind)
{
    enum simulated_kind direction = SIMULATED_DEVICE_COPY;
    if (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost)
        direction = kind == cudaMemcpyHostToDevice ? SIMULATED_UPLOAD : SIMULATED_DOWNLOAD;
    simulated_gpu_queue(
        (struct simulated_call){.kind = direction,
                                .duration_ns = COPY_NS,
                                .bytes = bytes,
                                .is_pinned = is_pinned(direction == SIMULATED_UPLOAD ? src : dst)});
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    copy(dst, src, count, kind);
    simulated_gpu_wait();
    return PASS_ON(cudaMemcpy, dst, src, count, kind);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    copy(dst, src, count, kind);
    return PASS_ON(cudaMemcpyAsync, dst, src, count, kind, stream);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    simulated_gpu_queue(
        (struct simulated_call){.kind = SIMULATED_MEMSET, .duration_ns = COPY_NS, .bytes = count});
    return PASS_ON(cudaMemsetAsync, devPtr, value, count, stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    simulated_gpu_sync(false);
    return PASS_ON(cudaStreamSynchronize, stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    simulated_gpu_sync(true);
    return NEXT(cudaDeviceSynchronize) ? NEXT(cudaDeviceSynchronize)() : cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    simulated_gpu_begin_capture();
    return PASS_ON(cudaStreamBeginCapture, stream, mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    last_capture = simulated_gpu_end_capture();
    return PASS_ON(cudaStreamEndCapture, stream, pGraph);
}
