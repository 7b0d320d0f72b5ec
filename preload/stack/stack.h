/* One stack of Python and native frames, interned in the trace as a path in a tree. */
#pragma once

#include <stdint.h>

#include "stack/python_frames.h"

/* Returns the trace's number for the calling thread's stack, or 0 if it has no frames.
 * `call` is NULL or a string literal that becomes the innermost frame. Hold no lock. */
uint32_t stack_capture(const char *call);

/* True if `place` is on this thread's stack, in a frame that is not the recorder's. */
bool stack_is_jobs_at(uintptr_t place);

/* Stacks of one frame, which name a place. An instruction of -1 is the function's first line. */
uint32_t stack_of_python_frame(struct python_frame frame);
uint32_t stack_of_name(const char *name);
