/* Virtual memory, for PyTorch's expandable segments, and what the driver says of pointers. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "nulldev/core/range_map.h"
#include "nulldev/runtime/driver.h"

enum {
    GRANULARITY = 2 << 20,
};

/* What cuMemCreate makes. It counts against the device until it is both released and unmapped. */
struct allocation {
    size_t size;
    int device;
    atomic_int references;
    char *start; /* NULL until it is mapped */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_map mapped; /* labelled with allocations */

static bool is_granular(size_t size)
{
    return size > 0 && size % GRANULARITY == 0;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option)
{
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags)
{
    if (!is_granular(size))
        return CUDA_ERROR_INVALID_VALUE;
    alignment = alignment > GRANULARITY ? alignment : GRANULARITY;
    char *start =
        mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    size_t head = -(uintptr_t)start % alignment;
    if (head > 0)
        munmap(start, head);
    munmap(start + head + size, alignment - head);
    *ptr = (uintptr_t)start + head;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size)
{
    return munmap((void *)ptr, size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags)
{
    CUdevice device;
    if (prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return (CUresult)REFUSE("cuMemCreate for host memory");
    if (!is_granular(size) || cuDeviceGet(&device, prop->location.id) != CUDA_SUCCESS)
        return CUDA_ERROR_INVALID_VALUE;
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation || !null_charge(device, size)) {
        free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *allocation = (struct allocation){size, device, 1, NULL};
    *handle = (uintptr_t)allocation;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    struct allocation *allocation = (struct allocation *)handle;
    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;
    if (--allocation->references == 0) {
        null_refund(allocation->device, allocation->size);
        free(allocation);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    struct allocation *allocation = (struct allocation *)handle;
    if (!allocation || offset != 0 || size != allocation->size)
        return CUDA_ERROR_INVALID_VALUE;
    /* Its bytes live in the mapping, so a second one would not show them. */
    if (allocation->start)
        return (CUresult)REFUSE("cuMemMap for memory that was mapped before");
    if (!null_map((void *)ptr, size, allocation->device))
        return CUDA_ERROR_INVALID_VALUE;
    allocation->start = (char *)ptr;
    allocation->references++;
    pthread_mutex_lock(&lock);
    range_map_set(&mapped, (struct range){ptr, ptr + size, (const char *)allocation});
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size)
{
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (struct range part; (part = range_map_first(&mapped, ptr, ptr + size)).label;) {
        const struct allocation *allocation = (const struct allocation *)part.label;
        uintptr_t start = (uintptr_t)allocation->start;
        range_map_set(&mapped, (struct range){start, start + allocation->size, NULL});
        null_unmap(allocation->start, allocation->size);
        result = cuMemRelease((uintptr_t)allocation);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    *free = null_free_bytes();
    *total = null_capacity();
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *pbase, size_t *psize, CUdeviceptr dptr)
{
    struct null_block block = null_find_block((void *)dptr);
    if (pbase)
        *pbase = (uintptr_t)block.start;
    if (psize)
        *psize = block.size;
    return block.kind ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult describe(void *data, CUpointer_attribute attribute, CUdeviceptr pointer)
{
    struct null_block block = null_find_block((void *)pointer);
    bool is_on_host = block.kind == NULL_MEMORY_PINNED || block.kind == NULL_MEMORY_REGISTERED;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)data = block.kind ? pointer : 0;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = !block.kind  ? 0
                            : is_on_host ? CU_MEMORYTYPE_HOST
                                         : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)data = block.kind ? block.device : CU_DEVICE_INVALID;
        break;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return block.kind ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr)
{
    CUresult result = describe(data, attribute, ptr);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return (CUresult)REFUSE("cuPointerGetAttribute for this attribute");
    return result;
}

/* Unlike the call above, it accepts any pointer. */
CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr)
{
    for (unsigned i = 0; i < numAttributes; i++)
        if (describe(data[i], attributes[i], ptr) == CUDA_ERROR_NOT_SUPPORTED)
            return (CUresult)REFUSE("cuPointerGetAttributes for this attribute");
    return CUDA_SUCCESS;
}
