/* Shared by the files of the null libcudart, which is built once against each CUDA's headers. */
#pragma once

#include <cuda_runtime_api.h>

#include "nulldev/core/device.h"
#include "nulldev/core/library.h"

/* Sets the calling thread's last error, and returns it. */
HIDDEN cudaError_t fail(cudaError_t error);
