/* The null libcuda: the few driver calls that PyTorch makes for itself. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/library.h"

static char contexts[NULL_MAX_DEVICES];

int library_refuse(const char *call, const void *caller)
{
    stalltrace_null_status.driver_used = true;
    null_report_unimplemented(call, caller);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuInit(unsigned int Flags)
{
    stalltrace_null_status.driver_used = true;
    return null_device_count() > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = NULL_DRIVER_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    enum {
        FIRST_WITH_STATUS = 12000
    };
    char revised[128];
    stalltrace_null_status.driver_used = true;
    /* Of the calls implemented here, those with a _v2 have had it since before CUDA 12. */
    snprintf(revised, sizeof revised, "%s_v2", symbol);
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    *pfn = cudaVersion >= FIRST_WITH_STATUS ? dlsym(self, revised) : NULL;
    if (!*pfn)
        *pfn = dlsym(self, symbol);
    if (symbolStatus)
        *symbolStatus = *pfn ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

/* Only NVIDIA's own libraries ask for the driver's private tables. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    /* The run-time compiler only asks for a cache, and works without. */
    Dl_info caller;
    *ppExportTable = NULL;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libnvrtc"))
        return CUDA_ERROR_NOT_SUPPORTED;
    return (CUresult)REFUSE("cuGetExportTable (for a statically linked CUDA runtime)");
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_SUCCESS               ? "no error"
            : error == CUDA_ERROR_NOT_SUPPORTED ? null_refusal_message()
                                                : "no such device";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = null_device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < null_device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    if (null_device_attribute((int)attrib, pi))
        return CUDA_SUCCESS;
    return (CUresult)REFUSE("cuDeviceGetAttribute for this attribute");
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active)
{
    *flags = 0;
    *active = 1;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    CUdevice checked;
    CUresult result = cuDeviceGet(&checked, dev);
    *pctx = result == CUDA_SUCCESS ? (CUcontext)&contexts[dev] : NULL;
    return result;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    return cuDevicePrimaryCtxRetain(pctx, null_current_device());
}

/* There is never anything to log. */
CUresult cuLogsRegisterCallback(CUlogsCallback callbackFunc, void *userData,
                                CUlogsCallbackHandle *callback_out)
{
    if (callback_out)
        *callback_out = null_new_handle();
    return CUDA_SUCCESS;
}

/* PyTorch compiles some kernels at run time, and loads them here. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = null_new_handle();
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    *hfunc = null_new_handle();
    return CUDA_SUCCESS;
}
