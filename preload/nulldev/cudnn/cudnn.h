/* Shared by the files of the null libcudnn. It computes nothing: values come from the twins of the
 * PyTorch operations that call it. */
#pragma once

#include <stdarg.h>

#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

enum {
    CUDNN_STATUS_SUCCESS = 0,
    CUDNN_STATUS_BAD_PARAM = 2000,
    CUDNN_STATUS_NOT_SUPPORTED = 3000,
    CUDNN_STATUS_HOST_ALLOCATION_FAILED = 4003,
    CUDNN_DIM_MAX = 8,
};

struct tensor {
    int type, rank;
    int sizes[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

/* Zeroed memory for a descriptor, which the recorder does not count. */
HIDDEN int cudnn_create(void **created, size_t size);
HIDDEN int cudnn_destroy(void *descriptor);

/* Takes the place of a call's kernels. Outside an operation nothing computes their results, so this
 * marks the outputs, some of which may be NULL. If `count` is 0, it marks all unwritten tensors. */
HIDDEN int cudnn_compute(const char *call, void *const *outputs, size_t count);

/* For a call that only launches kernels. The numbers, in order, say which arguments are outputs:
 * the handle is 0, and floating-point ones do not count, since they come in other registers. */
#define COMPUTES(name, ...)                               \
    int name(void *handle, ...)                           \
    {                                                     \
        static const int positions[] = {__VA_ARGS__};     \
        void *outputs[LENGTH(positions)];                 \
        size_t count = LENGTH(positions);                 \
        va_list arguments;                                \
        va_start(arguments, handle);                      \
        cudnn_pick(arguments, positions, outputs, count); \
        va_end(arguments);                                \
        return cudnn_compute(#name, outputs, count);      \
    }

HIDDEN void cudnn_pick(va_list arguments, const int *positions, void **picked, size_t count);

/* The two calls for a descriptor that holds state. */
#define DESCRIPTOR(kind, type)                           \
    int cudnnCreate##kind##Descriptor(void **created)    \
    {                                                    \
        return cudnn_create(created, sizeof(type));      \
    }                                                    \
    int cudnnDestroy##kind##Descriptor(void *descriptor) \
    {                                                    \
        return cudnn_destroy(descriptor);                \
    }
