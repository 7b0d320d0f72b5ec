/* CUDA's allocations and frees. Inside the recorder. */
#pragma once

#include "interpose/cuda/cuda_call.h"

void cuda_memory_allocated(const struct cuda_call *call, bool captured);

/* Call this before the free is forwarded, since another thread may then be given the same address.
 * It fills in the call's `bytes` and `memory`. */
void cuda_memory_releasing(struct cuda_call *call);

void cuda_memory_released(const struct cuda_call *call, bool captured);

/* After cuMemCreate, and before cuMemRelease. */
void cuda_memory_handle_created(const struct cuda_call *call);
void cuda_memory_handle_releasing(const struct cuda_call *call);

void cuda_memory_reset_after_fork(void);
