/* Records the work that a call queues or adds to a graph. Any thread, inside the recorder. */
#pragma once

#include "interpose/cuda/cuda_call.h"

/* For a launch, memset, copy or replay that was accepted. */
void cuda_work_record(const struct cuda_call *call, uintptr_t stream);
