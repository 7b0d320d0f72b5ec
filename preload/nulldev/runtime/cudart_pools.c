/* Each device's default memory pool. It caches nothing, so its reserved bytes equal its used
 * bytes. */
#include <stdatomic.h>

#include "nulldev/core/graphs.h"
#include "nulldev/runtime/cudart.h"

struct CUmemPoolHandle_st {
    _Atomic uint64_t used;
    _Atomic uint64_t most_used;
};

static struct CUmemPoolHandle_st pools[NULL_MAX_DEVICES];

/* Every replay uses what its capture allocated or freed, at the same address. */
static void keep_for_replays(void *start, cudaStream_t stream)
{
    struct null_graph *graph = null_capture_of(stream);
    if (graph && null_hold(start) &&
        !null_graph_add(graph, (struct null_node){NULL, null_end_hold, start}))
        null_end_hold(start);
}

cudaError_t cudaMallocAsync(void **devPtr, size_t size, cudaStream_t hStream)
{
    *devPtr = size ? null_allocate(size, NULL_MEMORY_DEVICE) : NULL;
    if (size && !*devPtr)
        return fail(cudaErrorMemoryAllocation);
    keep_for_replays(*devPtr, hStream);
    /* PyTorch's cudaMallocAsync backend reports no tensors: each of its calls is one. */
    null_tensor_allocated(*devPtr, size, true);
    cudaMemPool_t pool = &pools[null_current_device()];
    uint64_t used = atomic_fetch_add(&pool->used, size) + size;
    for (uint64_t most = pool->most_used; most < used;)
        if (atomic_compare_exchange_weak(&pool->most_used, &most, used))
            break;
    return cudaSuccess;
}

cudaError_t cudaFreeAsync(void *devPtr, cudaStream_t hStream)
{
    struct null_block block = null_find_block(devPtr);
    keep_for_replays(devPtr, hStream);
    if (block.start == devPtr)
        null_tensor_freed(devPtr, block.size);
    if (devPtr && !null_release(devPtr, NULL_MEMORY_DEVICE))
        return fail(cudaErrorInvalidValue);
    if (devPtr && block.size <= pools[block.device].used)
        pools[block.device].used -= block.size;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *memPool, int device)
{
    if (!null_device_exists(device))
        return fail(cudaErrorInvalidDevice);
    *memPool = &pools[device];
    return cudaSuccess;
}

static bool is_high_mark(enum cudaMemPoolAttr attribute)
{
    return attribute == cudaMemPoolAttrUsedMemHigh || attribute == cudaMemPoolAttrReservedMemHigh;
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value)
{
    if (!is_high_mark(attr) && attr != cudaMemPoolAttrUsedMemCurrent &&
        attr != cudaMemPoolAttrReservedMemCurrent)
        return (cudaError_t)REFUSE("cudaMemPoolGetAttribute for this attribute");
    *(uint64_t *)value = is_high_mark(attr) ? memPool->most_used : memPool->used;
    return cudaSuccess;
}

/* The other attributes only tune how blocks are reused. */
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, enum cudaMemPoolAttr attr, void *value)
{
    if (is_high_mark(attr))
        memPool->most_used = memPool->used;
    return cudaSuccess;
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep)
{
    return cudaSuccess;
}

/* Graphs have no pool of their own here. */
cudaError_t cudaDeviceGetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attr,
                                           void *value)
{
    *(uint64_t *)value = 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, enum cudaGraphMemAttributeType attr,
                                           void *value)
{
    return cudaSuccess;
}
