/* What the driver says of kernels, and its launches. */
#include <string.h>

#include "nulldev/core/backlog.h"
#include "nulldev/kernels/modules.h"
#include "nulldev/kernels/triton.h"
#include "nulldev/runtime/driver.h"

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    switch (attrib) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return cuDeviceGetAttribute(pi, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return cuDeviceGetAttribute(pi, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 0);
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        *pi = NULL_KERNEL_REGISTERS;
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        *pi = null_architecture();
        return CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        *pi = 0;
        return CUDA_SUCCESS;
    default:
        return (CUresult)REFUSE("cuFuncGetAttribute for this attribute");
    }
}

CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev)
{
    return cuFuncGetAttribute(pi, attrib, (CUfunction)kernel);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    if (blockSize <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    *numBlocks = null_resident_blocks(blockSize);
    return CUDA_SUCCESS;
}

/* Triton asks this before it launches clusters, and the CuTe DSL sizes its grids by it. */
CUresult cuOccupancyMaxActiveClusters(int *numClusters, CUfunction func,
                                      const CUlaunchConfig *config)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    unsigned blocks = 1;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        const CUlaunchAttributeValue *value = &config->attrs[i].value;
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            blocks = value->clusterDim.x * value->clusterDim.y * value->clusterDim.z;
    }
    if (blocks == 0)
        return CUDA_ERROR_INVALID_VALUE;
    *numClusters = (int)((unsigned)null_gpu()->multiprocessors / blocks);
    return CUDA_SUCCESS;
}

static void *find_extra(void **extra, const void *key)
{
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == key)
            return extra[1];
    return NULL;
}

static CUresult launch(CUfunction function, const unsigned grid[3], CUstream stream,
                       void **arguments, void **extra)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    null_backlog_add(stream);
    if (!null_launch_is_opaque())
        return CUDA_SUCCESS;
    const void *buffer = find_extra(extra, CU_LAUNCH_PARAM_BUFFER_POINTER);
    const size_t *size = find_extra(extra, CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (buffer && size)
        null_launch_packed(null_kernel_of(function), buffer, *size, stream);
    else if (!null_triton_launch(null_kernel_of(function), grid, arguments, stream))
        null_launch(null_kernel_of(function), arguments, stream);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    return launch(f, (unsigned[]){gridDimX, gridDimY, gridDimZ}, hStream, kernelParams, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                   unsigned int gridDimZ, unsigned int blockDimX,
                                   unsigned int blockDimY, unsigned int blockDimZ,
                                   unsigned int sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    return launch(f, (unsigned[]){gridDimX, gridDimY, gridDimZ}, hStream, kernelParams, NULL);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    unsigned grid[] = {config->gridDimX, config->gridDimY, config->gridDimZ};
    return launch(f, grid, config->hStream, kernelParams, extra);
}

/* It holds only the tensor's address, which a launch finds as it would in any other structure. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *tensorMap, CUtensorMapDataType tensorDataType,
                                cuuint32_t tensorRank, void *globalAddress,
                                const cuuint64_t *globalDim, const cuuint64_t *globalStrides,
                                const cuuint32_t *boxDim, const cuuint32_t *elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill)
{
    memset(tensorMap, 0, sizeof *tensorMap);
    memcpy(tensorMap, (void *)&globalAddress, sizeof globalAddress);
    return CUDA_SUCCESS;
}
