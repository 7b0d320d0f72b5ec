/* How code reaches the runtime: nvcc's registers itself as it loads, and the rest, such as
 * PyTorch's kernels in the CuTe DSL, comes as libraries. */
#include "nulldev/kernels/modules.h"
#include "nulldev/runtime/cudart.h"

static cudaError_t result_of(enum null_module_status status)
{
    return status == NULL_MODULE_SUCCESS ? cudaSuccess : fail((cudaError_t)status);
}

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFunction(void **binary, const char *function, char *device_function,
                            const char *name)
{
    null_register_kernel(function, name, (void *)binary);
}

char __cudaInitModule(void **binary)
{
    return binary ? 1 : 0;
}

cudaError_t cudaGetKernel(cudaKernel_t *kernelPtr, const void *entryFuncAddr)
{
    *kernelPtr = (cudaKernel_t)entryFuncAddr;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    return cudaGetKernel(kernel, function);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *functionPtr, const void *symbolPtr)
{
    return cudaGetKernel((cudaKernel_t *)functionPtr, symbolPtr);
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                unsigned int numJitOptions, enum cudaLibraryOption *libraryOptions,
                                void **libraryOptionValues, unsigned int numLibraryOptions)
{
    return result_of(null_module_load((struct null_module **)library, code));
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *fileName,
                                    enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                    unsigned int numJitOptions,
                                    enum cudaLibraryOption *libraryOptions,
                                    void **libraryOptionValues, unsigned int numLibraryOptions)
{
    return result_of(null_module_load_file((struct null_module **)library, fileName));
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library)
{
    return result_of(null_module_unload((struct null_module *)library));
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library, const char *name)
{
    return result_of(null_module_get_kernel((void **)pKernel, (struct null_module *)library, name));
}
