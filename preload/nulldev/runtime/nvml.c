/* The null NVML. It has only what PyTorch's allocator calls without first checking that it exists.
 * Monitoring tools are told that there is no driver, since there is no load or temperature to
 * report.
 *
 * nvmlInit is left out on purpose: PyTorch then counts devices through the runtime. */
#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
};

REFUSES_WITH(NVML_ERROR_NOT_SUPPORTED)

/* The Python bindings start here. */
int nvmlInitWithFlags(unsigned flags)
{
    return NVML_ERROR_DRIVER_NOT_LOADED;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    *version = NULL_DRIVER_VERSION;
    return NVML_SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, void **device)
{
    *device = null_new_handle();
    return NVML_SUCCESS;
}

/* For the out-of-memory message. Each process has its devices to itself. */
int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes)
{
    *count = 0;
    return NVML_SUCCESS;
}

/* As on a GPU that has no NVLink. */
int nvmlDeviceGetNvLinkRemoteDeviceType(void *device, unsigned link, int *type)
{
    return NVML_ERROR_NOT_SUPPORTED;
}
