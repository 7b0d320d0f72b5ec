/* The null cuDNN's version, errors, handles and tensor descriptors. */
#include "nulldev/cudnn/cudnn.h"

#include <library_types.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/transfers.h"

/* PyTorch refuses a cuDNN older than the one that it was built with. */
enum {
    MAJOR = 9,
    MINOR = 99,
};

int cudnn_create(void **created, size_t size)
{
    bool was_hidden = null_hide_work(true);
    *created = calloc(1, size);
    null_hide_work(was_hidden);
    return *created ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_HOST_ALLOCATION_FAILED;
}

int cudnn_destroy(void *descriptor)
{
    bool was_hidden = null_hide_work(true);
    free(descriptor);
    null_hide_work(was_hidden);
    return CUDNN_STATUS_SUCCESS;
}

int cudnn_compute(const char *call, void *const *outputs, size_t count)
{
    if (!null_tracks_values() || null_current_operation())
        return CUDNN_STATUS_SUCCESS;
    const char *cause = null_cause("%s, called outside PyTorch's operations", call);
    if (count == 0)
        null_queue_mark(NULL, 0, cause);
    for (size_t i = 0; i < count; i++)
        if (outputs[i])
            null_queue_mark(outputs[i], null_bytes_from(outputs[i]), cause);
    return CUDNN_STATUS_SUCCESS;
}

void cudnn_pick(va_list arguments, const int *positions, void **picked, size_t count)
{
    int position = 0;
    for (size_t i = 0; i < count; i++)
        for (; position < positions[i]; position++)
            picked[i] = va_arg(arguments, void *);
}

REFUSES_WITH(CUDNN_STATUS_NOT_SUPPORTED)

size_t cudnnGetVersion(void)
{
    return MAJOR * 10000 + MINOR * 100;
}

size_t cudnnGetCudartVersion(void)
{
    return NULL_DRIVER_VERSION;
}

int cudnnGetProperty(int property, int *value)
{
    *value = property == MAJOR_VERSION ? MAJOR : property == MINOR_VERSION ? MINOR : 0;
    return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(int status)
{
    switch (status) {
    case CUDNN_STATUS_SUCCESS:
        return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_BAD_PARAM:
        return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_HOST_ALLOCATION_FAILED:
        return "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED";
    default:
        return null_refusal_message();
    }
}

void cudnnGetLastErrorString(char *message, size_t size)
{
    snprintf(message, size, "%s", null_refusal_message());
}

struct handle {
    void *stream;
};

int cudnnCreate(struct handle **handle)
{
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_HOST_ALLOCATION_FAILED;
}

int cudnnDestroy(struct handle *handle)
{
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

int cudnnSetStream(struct handle *handle, void *stream)
{
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

int cudnnGetStream(const struct handle *handle, void **stream)
{
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

DESCRIPTOR(Tensor, struct tensor)

int cudnnSetTensorNdDescriptor(struct tensor *tensor, int type, int rank, const int *sizes,
                               const int *strides)
{
    if (rank < 1 || rank > CUDNN_DIM_MAX)
        return CUDNN_STATUS_BAD_PARAM;
    *tensor = (struct tensor){.type = type, .rank = rank};
    memcpy(tensor->sizes, sizes, (size_t)rank * sizeof *sizes);
    memcpy(tensor->strides, strides, (size_t)rank * sizeof *strides);
    return CUDNN_STATUS_SUCCESS;
}

int cudnnGetTensorNdDescriptor(const struct tensor *tensor, int room, int *type, int *rank,
                               int *sizes, int *strides)
{
    *type = tensor->type;
    *rank = tensor->rank;
    for (int i = 0; i < room && i < tensor->rank; i++) {
        sizes[i] = tensor->sizes[i];
        strides[i] = tensor->strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}
