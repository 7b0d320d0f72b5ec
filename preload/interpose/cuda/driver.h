/* The driver's functions cannot be interposed by name: callers get their addresses from the
 * runtime. */
#pragma once

#include "interpose/cuda/cuda_call.h"

/* After a cudaGetDriverEntryPoint* that succeeded: puts a wrapper in the function's place, if
 * api/driver_calls.h has that function in that version. Any thread, inside the recorder. */
void driver_wrap_entry_point(const struct cuda_call *call);
