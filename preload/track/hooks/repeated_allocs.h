/* Notices a loop in native code by the host allocation that it makes on every trip: the same size,
 * at the same depth of the stack. For the one thread that is tracing a hook. */
#pragma once

#include <stdint.h>

void repeated_allocs_begin(void);
void repeated_allocs_end(void);

/* Takes back the calling thread's latest allocations. Any thread may call it. */
void repeated_allocs_forget(unsigned count);

/* How often the commonest allocation was made since the last call. */
uint32_t repeated_allocs_take(void);
