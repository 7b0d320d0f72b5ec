/* Host objects that live as long as a graph. PyTorch makes one for each captured collective. */
#include <stdatomic.h>
#include <stdlib.h>

#include "nulldev/core/graphs.h"
#include "nulldev/runtime/cudart.h"

struct CUuserObject_st {
    void *data;
    cudaHostFn_t destroy;
    atomic_uint references;
};

cudaError_t cudaUserObjectCreate(cudaUserObject_t *object_out, void *ptr, cudaHostFn_t destroy,
                                 unsigned initialRefcount, unsigned flags)
{
    if (!object_out || !destroy || initialRefcount == 0)
        return fail(cudaErrorInvalidValue);
    *object_out = malloc(sizeof **object_out);
    if (!*object_out)
        return fail(cudaErrorMemoryAllocation);
    **object_out = (struct CUuserObject_st){ptr, destroy, initialRefcount};
    return cudaSuccess;
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count)
{
    if (!object || count == 0)
        return fail(cudaErrorInvalidValue);
    if (atomic_fetch_sub(&object->references, count) == count) {
        object->destroy(object->data);
        free(object);
    }
    return cudaSuccess;
}

static void release_once(void *object)
{
    cudaUserObjectRelease(object, 1);
}

/* The graph keeps one reference, whatever `count` is. */
cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags)
{
    if (!graph || !object || count == 0)
        return fail(cudaErrorInvalidValue);
    if (!null_graph_add((struct null_graph *)graph, (struct null_node){NULL, release_once, object}))
        return fail(cudaErrorMemoryAllocation);
    object->references += flags & cudaGraphUserObjectMove ? 1 - count : 1;
    return cudaSuccess;
}
