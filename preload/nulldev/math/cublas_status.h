/* The null cuBLAS, cuBLASLt and cuDNN declare what they need of those ABIs themselves: the real
 * headers only come inside packages of several hundred megabytes. */
#pragma once

enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_NOT_SUPPORTED = 15,
    /* CUBLAS_MAJOR is given by the build. */
    NULL_CUBLAS_VERSION = CUBLAS_MAJOR * 10000 + 900,
};
