/* Shared by the files of the null libcudnn. It computes nothing: values come from the twins of the
 * PyTorch operations that call it. */
#pragma once

#include "nulldev/core/device.h"
#include "nulldev/library.h"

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

/* Stands for a call's kernels. Outside an operation no twin has their results, so it marks. */
HIDDEN int cudnn_compute(const char *call);

#define COMPUTES(name)               \
    int name(void)                   \
    {                                \
        return cudnn_compute(#name); \
    }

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
