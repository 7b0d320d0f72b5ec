/* One stack of Python and native frames, interned in the trace as a path in a tree. */
#pragma once

#include <stdint.h>

#include "python/python_frames.h"

/* Returns the trace's number for the calling thread's stack, or 0 if it has no frames.
 * `call` is NULL or a string literal that becomes the innermost frame. Hold no lock. */
uint32_t stack_capture(const char *call);

/* The same, with a frame that the trace already has put between the call and its caller. */
uint32_t stack_capture_through(uint32_t frame, const char *call);

/* Whether the calling thread has enough stack left to read its frames. */
bool stack_has_room(void);

enum python_precision {
    BY_FUNCTION,
    BY_INSTRUCTION,
    BY_LINE, /* slower, but Python compiles a while loop's test twice, on one line */
};

/* A hash of the calling thread's innermost Python frames. It costs a small part of a capture. */
uint64_t stack_python_position(size_t frames, enum python_precision precision);

/* True if `place` is on this thread's stack, in a frame that is not the recorder's. */
bool stack_address_is_in_job_frame(uintptr_t place);

/* `caller` with one more Python frame, which is known only by its names. */
uint32_t stack_push_line(uint32_t caller, const char *file, const char *function, uint32_t line);

/* The same for a frame whose code is alive. */
uint32_t stack_push_python_frame(uint32_t caller, struct python_frame frame);

/* Stacks of one frame, which name a place. An instruction of -1 is the function's first line. */
uint32_t stack_of_python_frame(struct python_frame frame);
uint32_t stack_of_name(const char *name);
