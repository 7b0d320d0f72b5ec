/* A driver with launches and kernel names. Each launch prints which function it is, and its
 * arguments. A kernel's handle is its name. */
#include <cuda.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#undef cuGetProcAddress

static CUresult launched(const char *call, CUfunction kernel, CUstream stream, void **extra)
{
    printf("%s of %s on %p with %p\n", call, kernel ? (char *)kernel : "nothing", (void *)stream,
           (void *)extra);
    errno = EXDEV;
    return kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

#define SHAPE unsigned a, unsigned b, unsigned c, unsigned d, unsigned e, unsigned f, unsigned g

#define LAUNCHES(suffix)                                                                         \
    CUresult cuLaunchKernel##suffix(CUfunction kernel, SHAPE, CUstream stream, void **arguments, \
                                    void **extra)                                                \
    {                                                                                            \
        printf("%u%u%u%u%u%u%u %p ", a, b, c, d, e, f, g, (void *)arguments);                    \
        return launched(__func__, kernel, stream, extra);                                        \
    }                                                                                            \
    CUresult cuLaunchKernelEx##suffix(const CUlaunchConfig *config, CUfunction kernel,           \
                                      void **arguments, void **extra)                            \
    {                                                                                            \
        printf("%p ", (void *)arguments);                                                        \
        return config ? launched(__func__, kernel, config->hStream, extra)                       \
                      : CUDA_ERROR_INVALID_VALUE;                                                \
    }

LAUNCHES()
LAUNCHES(_ptsz)

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
    *out = (CUfunction)name;
    return name[0] ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLibraryGetKernel(CUkernel *out, CUlibrary library, const char *name)
{
    *out = (CUkernel)(name + 1);
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *out, CUkernel kernel)
{
    *out = (CUfunction)((char *)kernel - 1);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **out, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    *status = CU_GET_PROC_ADDRESS_SUCCESS;
    if (strcmp(symbol, "cuLaunchKernel") != 0)
        *out = cuStreamSynchronize;
    else if (flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        *out = cuLaunchKernel_ptsz;
    else
        *out = cuLaunchKernel;
    return CUDA_SUCCESS;
}
