/* The null libcuda: devices, contexts and errors. */
#include "nulldev/runtime/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "nulldev/core/graphs.h"
#include "nulldev/runtime/error_table.h"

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

/* The errors that this library returns. */
static const struct error errors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(CUDA_ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(CUDA_ERROR_FILE_NOT_FOUND, "file not found"),
    ERROR(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, NULL),
};

static const struct error *describe(CUresult code)
{
    return error_find(errors, LENGTH(errors), (int)code);
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    const struct error *known = describe(error);
    *pStr = known ? known->name : NULL;
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    const struct error *known = describe(error);
    *pStr = !known ? NULL : known->text ? known->text : null_refusal_message();
    return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = null_device_count();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return null_device_exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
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

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    uintptr_t device = (uintptr_t)ctx - (uintptr_t)contexts;
    bool is_valid = !ctx || (device < NULL_MAX_DEVICES && null_set_device((int)device));
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuDeviceGet(device, null_current_device());
}

/* Triton sizes the buffer of a kernel that prints. It never fills here. */
CUresult cuCtxGetLimit(size_t *pvalue, CUlimit limit)
{
    if (limit != CU_LIMIT_PRINTF_FIFO_SIZE)
        return (CUresult)REFUSE("cuCtxGetLimit for this limit");
    *pvalue = 1 << 20;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    *captureStatus =
        null_capture_of(hStream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

/* There is never anything to log. */
CUresult cuLogsRegisterCallback(CUlogsCallback callbackFunc, void *userData,
                                CUlogsCallbackHandle *callback_out)
{
    if (callback_out)
        *callback_out = null_new_handle();
    return CUDA_SUCCESS;
}
