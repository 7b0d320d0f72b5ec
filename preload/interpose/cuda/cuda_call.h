/* One call of the CUDA runtime, the driver, cuBLAS or cuDNN, as its table in api/ describes it, and
 * what is recorded of it. */
#pragma once

#include <driver_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "track/cuda/memory_map.h"

enum call_action {
    CALL_COPY,
    CALL_SYNC_STREAM,
    CALL_SYNC_DEVICE,
    CALL_SYNC_EVENT,
    CALL_QUERY_EVENT,
    CALL_QUERY_STREAM,
    CALL_RECORD_EVENT,
    CALL_WAIT_EVENT,
    CALL_LAUNCH,
    CALL_MEMSET,
    CALL_ALLOC,
    CALL_FREE,
    CALL_CREATE_HANDLE, /* physical memory, which has no address until it is mapped */
    CALL_RELEASE_HANDLE,
    CALL_BEGIN_CAPTURE,
    CALL_END_CAPTURE,
    CALL_INSTANTIATE, /* or update: an executable graph gets the work of `graph` */
    CALL_CLONE_GRAPH,
    CALL_DESTROY_GRAPH,
    CALL_DESTROY_EXECUTABLE,
    CALL_GET_KERNEL,
    CALL_QUERY_DEVICES,
    CALL_DESCRIBE_DEVICE,
    CALL_GET_ENTRY_POINT,
};

struct entry_point_request {
    const char *symbol;
    void **function;
    unsigned version; /* of the driver's API, as in 12030 */
    unsigned long long flags;
};

struct cuda_call {
    const char *name;
    const void *caller;
    enum call_action action;
    bool per_thread_default;
    bool async;
    bool strided;
    bool is_mapping;      /* an allocation or free that only maps or unmaps physical memory */
    bool is_past_runtime; /* see EVENT_PAST_RUNTIME */
    bool may_fail; /* callers try it and then try something else, so a failure is not recorded */
    bool observed; /* set by cuda_call_begin */
    cudaStream_t stream;
    cudaEvent_t event;
    const cudaStream_t *configured_stream; /* in a launch's configuration, in place of `stream` */
    const void *library_handle;            /* whose stream it uses, in place of `stream` */
    const void *kernel;                    /* the driver's handle */
    const void *graph;
    void *const *result; /* the graph or kernel that it makes */

    const void *dst; /* also the block that is pinned or freed */
    const void *src;
    size_t bytes;
    enum cudaMemcpyKind kind;
    enum memory_kind memory;

    const struct cudaMemcpy3DParms *volume;
    const struct cudaMemcpy3DPeerParms *peer_volume;
    const struct cudaMemcpy3DBatchOp *batch_volumes;
    void *const *batch_dsts;
    const void *const *batch_srcs;
    const size_t *batch_bytes;
    size_t batch_size;

    void **allocated;
    const size_t *pitch;
    const struct cudaPitchedPtr *pitched;

    /* No call needs two of these, and a smaller struct is cheaper to clear. */
    union {
        struct {
            const unsigned long long *handle; /* that is created, mapped or released */
            const struct CUmemAllocationProp_st *properties;
        };
        const struct entry_point_request *request;
        const char *kernel_name;
        struct {
            const struct cudaDeviceProp *description;
            int device;
        };
    };

    uint64_t start_ns;
    uint32_t tag; /* for --gpu-times, or 0 */
};

/* The address of a member, from a pointer that may be NULL. */
#define MEMBER_ADDRESS(pointer, member) \
    ((const void *)((uintptr_t)(pointer) + offsetof(__typeof__(*(pointer)), member)))

static inline size_t extent_bytes(struct cudaExtent extent)
{
    return extent.width * extent.height * extent.depth;
}

/* Bracket the forwarded call with these. Both keep errno. */
void cuda_call_begin(struct cuda_call *call);
void cuda_call_end(const struct cuda_call *call, cudaError_t result);
