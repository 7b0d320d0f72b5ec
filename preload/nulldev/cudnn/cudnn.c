/* The null cuDNN offers one engine for every operation graph. It needs no workspace. */
#include <stdio.h>
#include <stdlib.h>

#include "nulldev/core/device.h"
#include "nulldev/library.h"

enum {
    CUDNN_STATUS_SUCCESS = 0,
    CUDNN_STATUS_NOT_SUPPORTED = 3000,
    CUDNN_STATUS_HOST_ALLOCATION_FAILED = 4003,
    /* PyTorch refuses a cuDNN older than the one that it was built with. */
    MAJOR = 9,
    MINOR = 99,
};

/* cudnnBackendAttributeName_t */
enum {
    ENGINEHEUR_RESULTS = 202,
    ENGINECFG_ENGINE = 300,
    ENGINECFG_KNOB_CHOICES = 302,
    ENGINECFG_WORKSPACE_SIZE = 303,
    EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802,
    ENGINE_GLOBAL_INDEX = 1301,
    ENGINE_KNOB_INFO = 1302,
    ENGINE_NUMERICAL_NOTE = 1303,
    ENGINE_BEHAVIOR_NOTE = 1305,
};

static const struct {
    int attribute;
    int count;
    bool is_integer; /* else its elements are the caller's descriptors, which hold no state */
    int value;
} answers[] = {
    {ENGINEHEUR_RESULTS, 1, false, 0},           {ENGINECFG_ENGINE, 1, false, 0},
    {ENGINECFG_KNOB_CHOICES, 0, false, 0},       {ENGINECFG_WORKSPACE_SIZE, 1, true, 0},
    {EXECUTION_PLAN_WORKSPACE_SIZE, 1, true, 0}, {OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1, true, 1},
    {ENGINE_GLOBAL_INDEX, 1, true, 0},           {ENGINE_KNOB_INFO, 0, false, 0},
    {ENGINE_NUMERICAL_NOTE, 0, false, 0},        {ENGINE_BEHAVIOR_NOTE, 0, false, 0},
};

int library_refuse(const char *call, const void *caller)
{
    null_report_unimplemented(call, caller);
    return CUDNN_STATUS_NOT_SUPPORTED;
}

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
    *value = property == 0 ? MAJOR : property == 1 ? MINOR : 0;
    return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(int status)
{
    return status == CUDNN_STATUS_SUCCESS ? "CUDNN_STATUS_SUCCESS" : null_refusal_message();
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

CREATE(cudnnCreateActivationDescriptor)
CREATE(cudnnCreateConvolutionDescriptor)
CREATE(cudnnCreateFilterDescriptor)
CREATE(cudnnCreateTensorDescriptor)

int cudnnBackendCreateDescriptor(int type, void **created)
{
    return cudnnCreateTensorDescriptor(created);
}

int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t room,
                             int64_t *count, void *elements)
{
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        if (answers[i].attribute != attribute)
            continue;
        if (count)
            *count = answers[i].count;
        if (answers[i].is_integer && elements && room > 0)
            *(int64_t *)elements = answers[i].value;
        return CUDNN_STATUS_SUCCESS;
    }
    return REFUSE("cudnnBackendGetAttribute for this attribute");
}

int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(void *handle, int mode, int operations,
                                                             void *x, void *z, void *y, void *scale,
                                                             void *activation, size_t *size)
{
    *size = 0;
    return CUDNN_STATUS_SUCCESS;
}

int cudnnGetBatchNormalizationBackwardExWorkspaceSize(void *handle, int mode, int operations,
                                                      void *x, void *y, void *dy, void *dz,
                                                      void *dx, void *scale, void *activation,
                                                      size_t *size)
{
    *size = 0;
    return CUDNN_STATUS_SUCCESS;
}

int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(void *handle, int mode, int operations,
                                                         void *activation, void *x, size_t *size)
{
    *size = 0;
    return CUDNN_STATUS_SUCCESS;
}
