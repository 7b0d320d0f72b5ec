#include <stdlib.h>

#include "nulldev/core/device.h"
#include "nulldev/math/arguments.h"
#include "nulldev/math/cublas_status.h"

struct handle {
    int math_mode;
    int pointer_mode;
};

REFUSES_WITH(CUBLAS_STATUS_NOT_SUPPORTED)

const char *cublasGetStatusString(int status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "success" : null_refusal_message();
}

const char *cublasGetStatusName(int status)
{
    return status == CUBLAS_STATUS_SUCCESS ? "CUBLAS_STATUS_SUCCESS"
                                           : "CUBLAS_STATUS_NOT_SUPPORTED";
}

int cublasCreate_v2(struct handle **handle)
{
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

int cublasDestroy_v2(struct handle *handle)
{
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

int cublasGetVersion_v2(struct handle *handle, int *version)
{
    *version = NULL_CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

#define SETTING(name, field)                                     \
    int cublasSet##name(struct handle *handle, int value)        \
    {                                                            \
        handle->field = value;                                   \
        return CUBLAS_STATUS_SUCCESS;                            \
    }                                                            \
    int cublasGet##name(const struct handle *handle, int *value) \
    {                                                            \
        *value = handle->field;                                  \
        return CUBLAS_STATUS_SUCCESS;                            \
    }

SETTING(MathMode, math_mode)
SETTING(PointerMode_v2, pointer_mode)

#define DOT(name, size)                                                                          \
    int name(struct handle *handle, int n, const void *x, int x_step, const void *y, int y_step, \
             void *result)                                                                       \
    {                                                                                            \
        return argument_result(#name, result, size) ? CUBLAS_STATUS_SUCCESS                      \
                                                    : REFUSE(#name " into host memory");         \
    }

DOT(cublasSdot_v2, 4)
DOT(cublasDdot_v2, 8)
DOT(cublasCdotc_v2, 8)
DOT(cublasCdotu_v2, 8)
DOT(cublasZdotc_v2, 16)
DOT(cublasZdotu_v2, 16)

int cublasDotEx(const struct handle *handle, int n, const void *x, int x_type, int x_step,
                const void *y, int y_type, int y_step, void *result, int result_type,
                int compute_type)
{
    bool is_done = handle->pointer_mode && argument_out(__func__, result);
    return is_done ? CUBLAS_STATUS_SUCCESS : REFUSE("cublasDotEx into host memory");
}
