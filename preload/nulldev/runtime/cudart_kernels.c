/* What nvcc's generated code, and code that plans launches, ask about kernels. No kernel runs. */
#include "nulldev/runtime/cudart.h"

enum {
    MAX_NESTED_LAUNCHES = 8,
};

/* A <<<...>>> launch may be an argument of another. */
static _Thread_local struct configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} configurations[MAX_NESTED_LAUNCHES];
static _Thread_local size_t depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream)
{
    if (depth == MAX_NESTED_LAUNCHES)
        return fail(cudaErrorInvalidValue);
    configurations[depth++] = (struct configuration){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                       cudaStream_t *stream)
{
    if (depth == 0)
        return fail(cudaErrorInvalidValue);
    const struct configuration *top = &configurations[--depth];
    *grid = top->grid;
    *block = top->block;
    *shared = top->shared;
    *stream = top->stream;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    /* PyTorch's wheels have no code for compute capability 8.9, which runs that of 8.6. CUB refuses
     * a version that it was not built for. */
    int built_for = null_architecture() == 89 ? 86 : null_architecture();
    *attr = (struct cudaFuncAttributes){.maxThreadsPerBlock = 1024,
                                        .numRegs = NULL_KERNEL_REGISTERS,
                                        .ptxVersion = built_for,
                                        .binaryVersion = built_for,
                                        .maxDynamicSharedSizeBytes = 49152};
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    if (blockSize <= 0)
        return fail(cudaErrorInvalidValue);
    *numBlocks = null_resident_blocks(blockSize);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned int flags)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                         dynamicSMemSize);
}
