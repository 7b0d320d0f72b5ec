/* One stack of Python and native frames, interned in the trace as a path in a tree. */
#pragma once

#include <stdint.h>

/* Returns the trace's number for the calling thread's stack, or 0 if it has no frames.
 * `call` is NULL or a string literal that becomes the innermost frame. Hold no lock. */
uint32_t stack_capture(const char *call);

void stack_reset_after_fork(void);
