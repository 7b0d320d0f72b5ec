/* Modules and launches: how Triton, and PyTorch's own run-time compiler, reach the GPU. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nulldev/runtime/backlog.h"
#include "nulldev/runtime/driver.h"
#include "nulldev/runtime/kernels.h"

struct CUfunc_st {
    struct null_kernel *kernel;
    struct CUfunc_st *next;
};

struct CUmod_st {
    struct CUfunc_st *_Atomic functions;
    char image[];
};

/* Triton links its launcher to a libcuda that it finds on disk. Python reads the environment as it
 * starts, so this cannot wait. Other programs are left alone: a shell has a setenv of its own. */
__attribute__((constructor)) static void tell_triton(void)
{
    static const char anchor;
    Dl_info self;
    if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") || !dladdr(&anchor, &self))
        return;
    char *path = realpath(self.dli_fname, NULL);
    char *slash = path ? strrchr(path, '/') : NULL;
    if (slash) {
        *slash = '\0';
        setenv("TRITON_LIBCUDA_PATH", path, 0);
    }
    free(path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    size_t size = null_image_size(image);
    *module = calloc(1, sizeof **module + size);
    if (*module)
        memcpy((*module)->image, image, size);
    return *module ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    int file = open(fname, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_FILE_NOT_FOUND;
    struct stat status;
    *module = fstat(file, &status) == 0 ? calloc(1, sizeof **module + status.st_size + 1) : NULL;
    bool was_read = *module && read(file, (*module)->image, status.st_size) == status.st_size;
    close(file);
    if (was_read && null_image_is_whole((*module)->image, status.st_size))
        return CUDA_SUCCESS;
    free(*module);
    *module = NULL;
    return CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    if (!hmod)
        return CUDA_ERROR_INVALID_HANDLE;
    for (CUfunction function = hmod->functions, next; function; function = next) {
        next = function->next;
        free(function->kernel);
        free(function);
    }
    free(hmod);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    if (!hmod || !name)
        return CUDA_ERROR_INVALID_VALUE;
    *hfunc = malloc(sizeof **hfunc);
    if (!*hfunc)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*hfunc)->kernel = null_kernel_new(name, hmod->image);
    (*hfunc)->next = atomic_exchange(&hmod->functions, *hfunc);
    return CUDA_SUCCESS;
}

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

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, CUfunction func, int blockSize,
                                                     size_t dynamicSMemSize)
{
    if (blockSize <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    *numBlocks = null_resident_blocks(blockSize);
    return CUDA_SUCCESS;
}

static void *find_extra(void **extra, const void *key)
{
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == key)
            return extra[1];
    return NULL;
}

static CUresult launch(CUfunction function, CUstream stream, void **arguments, void **extra)
{
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    null_backlog_add(stream, NULL);
    if (!null_launch_is_opaque())
        return CUDA_SUCCESS;
    const void *buffer = find_extra(extra, CU_LAUNCH_PARAM_BUFFER_POINTER);
    const size_t *size = find_extra(extra, CU_LAUNCH_PARAM_BUFFER_SIZE);
    if (buffer && size)
        null_launch_packed(function->kernel, buffer, *size, stream);
    else
        null_launch(function->kernel, arguments, stream);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    return launch(f, hStream, kernelParams, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                                   unsigned int gridDimZ, unsigned int blockDimX,
                                   unsigned int blockDimY, unsigned int blockDimZ,
                                   unsigned int sharedMemBytes, CUstream hStream,
                                   void **kernelParams)
{
    return launch(f, hStream, kernelParams, NULL);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    return config ? launch(f, config->hStream, kernelParams, extra) : CUDA_ERROR_INVALID_VALUE;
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
