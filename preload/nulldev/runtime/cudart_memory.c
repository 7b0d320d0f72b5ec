#include "nulldev/core/backlog.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/transfers.h"
#include "nulldev/runtime/cudart.h"

static cudaError_t allocate(void **out, size_t size, enum null_memory kind)
{
    *out = size ? null_allocate(size, kind) : NULL;
    return *out || !size ? cudaSuccess : fail(cudaErrorMemoryAllocation);
}

static cudaError_t release(void *start, enum null_memory kind)
{
    if (start)
        null_backlog_drain();
    return !start || null_release(start, kind) ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return allocate(devPtr, size, NULL_MEMORY_DEVICE);
}

cudaError_t cudaMallocPitch(void **devPtr, size_t *pitch, size_t width, size_t height)
{
    *pitch = (width + 511) / 512 * 512;
    return allocate(devPtr, *pitch * height, NULL_MEMORY_DEVICE);
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags)
{
    return allocate(devPtr, size, NULL_MEMORY_MANAGED);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return allocate(ptr, size, NULL_MEMORY_PINNED);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags)
{
    return allocate(pHost, size, NULL_MEMORY_PINNED);
}

cudaError_t cudaFree(void *devPtr)
{
    return release(devPtr, NULL_MEMORY_DEVICE);
}

cudaError_t cudaFreeHost(void *ptr)
{
    return release(ptr, NULL_MEMORY_PINNED);
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags)
{
    if (!ptr || !size)
        return fail(cudaErrorInvalidValue);
    return null_register(ptr, size) ? cudaSuccess : fail(cudaErrorHostMemoryAlreadyRegistered);
}

cudaError_t cudaHostUnregister(void *ptr)
{
    return null_release(ptr, NULL_MEMORY_REGISTERED) ? cudaSuccess
                                                     : fail(cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags)
{
    *pDevice = pHost;
    return null_find_block(pHost).kind ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *free = null_free_bytes();
    *total = null_capacity();
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr)
{
    static const enum cudaMemoryType types[] = {
        [NULL_MEMORY_NONE] = cudaMemoryTypeUnregistered,
        [NULL_MEMORY_DEVICE] = cudaMemoryTypeDevice,
        [NULL_MEMORY_MANAGED] = cudaMemoryTypeManaged,
        [NULL_MEMORY_PINNED] = cudaMemoryTypeHost,
        [NULL_MEMORY_REGISTERED] = cudaMemoryTypeHost,
    };
    /* Field by field: later headers pad this struct beyond what an older caller has room for. */
    struct null_block block = null_find_block(ptr);
    attributes->type = types[block.kind];
    attributes->device = block.kind ? block.device : cudaInvalidDeviceId;
    attributes->devicePointer = block.kind ? (void *)ptr : NULL;
    attributes->hostPointer = block.kind == NULL_MEMORY_DEVICE ? NULL : (void *)ptr;
    return cudaSuccess;
}

/* Running off the end of a block is an error on a GPU, and would be a crash here. */
static bool is_valid_span(const void *start, size_t size)
{
    struct null_block block = null_find_block(start);
    return start && (!block.kind || block.kind == NULL_MEMORY_REGISTERED ||
                     size <= block.size - (size_t)((const char *)start - block.start));
}

cudaError_t cudaMemcpy2DAsync(void *dst, size_t dpitch, const void *src, size_t spitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream)
{
    if (width == 0 || height == 0)
        return cudaSuccess;
    if (!is_valid_span(dst, dpitch * (height - 1) + width) ||
        !is_valid_span(src, spitch * (height - 1) + width))
        return fail(cudaErrorInvalidValue);
    for (size_t row = 0; row < height; row++)
        null_queue_copy((char *)dst + row * dpitch, (const char *)src + row * spitch, width,
                        stream);
    null_backlog_add(stream);
    bool is_pageable_download = !null_find_block(dst).kind && null_find_block(src).kind;
    if (is_pageable_download && !null_capture_of(stream))
        null_backlog_drain();
    return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *dst, size_t dpitch, const void *src, size_t spitch, size_t width,
                         size_t height, enum cudaMemcpyKind kind)
{
    cudaError_t error = cudaMemcpy2DAsync(dst, dpitch, src, spitch, width, height, kind, NULL);
    if (kind != cudaMemcpyDeviceToDevice)
        null_backlog_drain();
    return error;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    return cudaMemcpy2DAsync(dst, count, src, count, count, 1, kind, stream);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    return cudaMemcpy2D(dst, count, src, count, count, 1, kind);
}

cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice,
                                size_t count, cudaStream_t stream)
{
    return cudaMemcpyAsync(dst, src, count, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemcpyPeer(void *dst, int dstDevice, const void *src, int srcDevice, size_t count)
{
    return cudaMemcpy(dst, src, count, cudaMemcpyDeviceToDevice);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    if (count > 0 && !is_valid_span(devPtr, count))
        return fail(cudaErrorInvalidValue);
    if (count > 0)
        null_queue_set(devPtr, value, count, stream);
    null_backlog_add(stream);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    return cudaMemsetAsync(devPtr, value, count, NULL);
}
