#include <dlfcn.h>
#include <stdio.h>

#include "nulldev/runtime/cudart.h"

static int attribute(enum cudaDeviceAttr which)
{
    int value = 0;
    null_device_attribute((int)which, &value);
    return value;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = null_device_count();
    return *count > 0 ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int *device)
{
    *device = null_current_device();
    return null_device_exists(*device) ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device)
{
    return null_set_device(device) ? cudaSuccess : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = NULL_DRIVER_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    if (!null_device_exists(device))
        return fail(cudaErrorInvalidDevice);
    if (null_device_attribute((int)attr, value))
        return cudaSuccess;
    return (cudaError_t)REFUSE("cudaDeviceGetAttribute for this attribute");
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    if (!null_device_exists(device))
        return fail(cudaErrorInvalidDevice);
    *prop = (struct cudaDeviceProp){
        .name = NULL_DEVICE_NAME,
        .uuid = {{[15] = (char)(device + 1)}},
        .pciBusID = device + 1,
        .totalGlobalMem = null_capacity(),
        .major = attribute(cudaDevAttrComputeCapabilityMajor),
        .minor = attribute(cudaDevAttrComputeCapabilityMinor),
        .multiProcessorCount = attribute(cudaDevAttrMultiProcessorCount),
        .warpSize = attribute(cudaDevAttrWarpSize),
        .maxThreadsPerBlock = attribute(cudaDevAttrMaxThreadsPerBlock),
        .maxThreadsPerMultiProcessor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor),
        .maxBlocksPerMultiProcessor = attribute(cudaDevAttrMaxBlocksPerMultiprocessor),
        .maxThreadsDim = {attribute(cudaDevAttrMaxBlockDimX), attribute(cudaDevAttrMaxBlockDimY),
                          attribute(cudaDevAttrMaxBlockDimZ)},
        .maxGridSize = {attribute(cudaDevAttrMaxGridDimX), attribute(cudaDevAttrMaxGridDimY),
                        attribute(cudaDevAttrMaxGridDimZ)},
        .regsPerBlock = attribute(cudaDevAttrMaxRegistersPerBlock),
        .regsPerMultiprocessor = attribute(cudaDevAttrMaxRegistersPerMultiprocessor),
        .sharedMemPerBlock = attribute(cudaDevAttrMaxSharedMemoryPerBlock),
        .sharedMemPerBlockOptin = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
        .sharedMemPerMultiprocessor = attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
        .reservedSharedMemPerBlock = attribute(cudaDevAttrReservedSharedMemoryPerBlock),
        .totalConstMem = attribute(cudaDevAttrTotalConstantMemory),
        .l2CacheSize = attribute(cudaDevAttrL2CacheSize),
        .memoryBusWidth = attribute(cudaDevAttrGlobalMemoryBusWidth),
        .textureAlignment = attribute(cudaDevAttrTextureAlignment),
        .memPitch = attribute(cudaDevAttrMaxPitch),
        .asyncEngineCount = attribute(cudaDevAttrAsyncEngineCount),
        .concurrentKernels = attribute(cudaDevAttrConcurrentKernels),
        .cooperativeLaunch = attribute(cudaDevAttrCooperativeLaunch),
        .unifiedAddressing = attribute(cudaDevAttrUnifiedAddressing),
        .managedMemory = attribute(cudaDevAttrManagedMemory),
        .canMapHostMemory = attribute(cudaDevAttrCanMapHostMemory),
        .hostRegisterSupported = attribute(cudaDevAttrHostRegisterSupported),
        .memoryPoolsSupported = attribute(cudaDevAttrMemoryPoolsSupported),
        .clusterLaunch = attribute(cudaDevAttrClusterLaunch),
        .streamPrioritiesSupported = attribute(cudaDevAttrStreamPrioritiesSupported),
    };
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", device + 1);
    return null_device_exists(device) ? cudaSuccess : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    *canAccessPeer = device != peerDevice;
    return null_device_exists(device) && null_device_exists(peerDevice)
               ? cudaSuccess
               : fail(cudaErrorInvalidDevice);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned int cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    typedef int get_address_fn(const char *, void **, int, uint64_t, void *);
    get_address_fn *get_address = dlsym(RTLD_DEFAULT, "cuGetProcAddress_v2");
    if (!get_address || get_address(symbol, funcPtr, (int)cudaVersion, flags, driverStatus) != 0)
        return fail(cudaErrorInvalidValue);
    return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus)
{
    return cudaGetDriverEntryPointByVersion(symbol, funcPtr, CUDART_VERSION, flags, driverStatus);
}
