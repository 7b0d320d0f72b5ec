/* Most callers get the driver's functions by address, so these put wrappers in their place.
 * api/driver_calls.h says which. Any thread. */
#pragma once

#include "interpose/cuda/cuda_call.h"

/* After a cudaGetDriverEntryPoint* or cuGetProcAddress that succeeded. */
void driver_wrap_entry_point(const struct cuda_call *call);

/* Whether dlsym's answer to this caller, for this symbol, is to be wrapped. */
bool driver_wraps_symbol(const char *symbol, const void *caller);

/* The wrapper for such a symbol, whose address is `function`. Else `function` itself. */
void *driver_wrap_symbol(const char *symbol, void *function);
