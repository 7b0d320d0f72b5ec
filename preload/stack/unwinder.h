/* Native stacks, from libunwind. These call the loader: hold no lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The calling thread's return addresses, innermost first. None if libunwind is missing. */
size_t unwinder_backtrace(uintptr_t *addresses, size_t capacity);

/* Is given a frame's return address and the part of the stack that the frame occupies. */
typedef bool frame_visitor(uintptr_t address, uintptr_t stack_low, uintptr_t stack_high,
                           void *data);

/* Visits frames, innermost first, until told false. A hundred times slower than a backtrace. */
void unwinder_walk(frame_visitor *visit, void *data);
