/* Modules and libraries: how Triton's code, and that of run-time compilers, reaches the GPU. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/kernels/modules.h"
#include "nulldev/runtime/driver.h"

/* Triton links its launcher to a libcuda that it finds on disk, so tell it of ours. This must be a
 * constructor, because Python copies the environment as it starts. It is done only in Python, since
 * a shell has its own setenv, which does not work this early. */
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
    return (CUresult)null_module_load((struct null_module **)module, image);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned int numOptions,
                            CUjit_option *options, void **optionValues)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    return (CUresult)null_module_load_file((struct null_module **)module, fname);
}

CUresult cuModuleUnload(CUmodule hmod)
{
    return (CUresult)null_module_unload((struct null_module *)hmod);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    return (CUresult)null_module_get_kernel((void **)hfunc, (struct null_module *)hmod, name);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned int numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned int numLibraryOptions)
{
    return cuModuleLoadData((CUmodule *)library, code);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *fileName, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned int numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned int numLibraryOptions)
{
    return cuModuleLoad((CUmodule *)library, fileName);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult cuLibraryGetModule(CUmodule *pMod, CUlibrary library)
{
    *pMod = (CUmodule)library;
    return library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    *pFunc = (CUfunction)kernel;
    return kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
