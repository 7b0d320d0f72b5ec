/* Launches, of kernels and of host functions. */
#include "nulldev/core/backlog.h"
#include "nulldev/core/graphs.h"
#include "nulldev/kernels/modules.h"
#include "nulldev/runtime/cudart.h"

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    null_backlog_add(stream);
    if (null_launch_is_opaque())
        null_launch(null_kernel_of(func), args, stream);
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **args,
                               size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, args, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                        size_t sharedMem, cudaStream_t stream)
{
    return cudaLaunchKernel(func, gridDim, blockDim, args, sharedMem, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    if (!config)
        return fail(cudaErrorInvalidValue);
    return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes,
                            config->stream);
}

/* The function is called at once, since all earlier work has already run. */
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    if (!fn)
        return fail(cudaErrorInvalidValue);
    struct null_graph *graph = null_capture_of(stream);
    if (graph)
        null_graph_add(graph, (struct null_node){fn, NULL, userData});
    else
        fn(userData);
    return cudaSuccess;
}
