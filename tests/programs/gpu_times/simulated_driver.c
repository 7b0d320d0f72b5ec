/* The driver's launches that reach the simulated GPU, in front of the null device, for a rehearsal
 * of gpu-check. Triton and Inductor take them by dlsym.
 *
 * SIMULATED_TWICE   each of them runs its kernel twice */
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "simulated_gpu.h"

enum {
    MAX_KERNELS = 1024,
};

typedef void *dlsym_fn(void *handle, const char *symbol);

static struct {
    CUfunction function;
    const char *name;
} kernels[MAX_KERNELS];
static size_t kernel_count;

static dlsym_fn *libcs_dlsym(void)
{
    return (dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
}

#define NEXT(function) ((__typeof__(function) *)libcs_dlsym()(RTLD_NEXT, #function))

static void queue(CUfunction function)
{
    struct simulated_call call = {.name = "kernel",
                                  .duration_ns = FOREIGN_KERNEL_NS,
                                  .more = getenv("SIMULATED_TWICE") != NULL,
                                  .is_of_driver = true};
    for (size_t i = 0; i < kernel_count; i++)
        if (kernels[i].function == function)
            call.name = kernels[i].name;
    simulated_gpu_queue(call);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    CUresult result = NEXT(cuModuleGetFunction)(hfunc, hmod, name);
    if (result == CUDA_SUCCESS && kernel_count < MAX_KERNELS) {
        kernels[kernel_count].function = *hfunc;
        kernels[kernel_count++].name = strdup(name);
    }
    return result;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    queue(f);
    return NEXT(cuLaunchKernel)(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ,
                                sharedMemBytes, hStream, kernelParams, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    queue(f);
    return NEXT(cuLaunchKernelEx)(config, f, kernelParams, extra);
}

/* libc's dlsym searches by its caller, so it must be reached by a jump. */
void *dlsym(void *handle, const char *name)
{
    if (handle != RTLD_NEXT && strcmp(name, "cuModuleGetFunction") == 0)
        return (void *)cuModuleGetFunction;
    if (handle != RTLD_NEXT && strcmp(name, "cuLaunchKernel") == 0)
        return (void *)cuLaunchKernel;
    if (handle != RTLD_NEXT && strcmp(name, "cuLaunchKernelEx") == 0)
        return (void *)cuLaunchKernelEx;
    return libcs_dlsym()(handle, name);
}
