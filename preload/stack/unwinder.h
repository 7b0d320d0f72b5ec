/* Walks native stacks by each library's .eh_frame. libunwind's fast path is not used, because it
 * costs a job tens of milliseconds on its first stacks, cannot forget a library that was unloaded,
 * and trusts the addresses that it reads.
 *
 * Rules are cached until modules_changed has seen an unload. These call the loader: hold no
 * lock. */
#pragma once

#include <stdbool.h>

#include "loader/modules.h"

/* Is given a frame's return address and the part of the stack that the frame occupies. */
typedef bool frame_visitor(uintptr_t address, struct address_range frame, void *data);

/* Visits the calling thread's frames, innermost first, until told false. It reads nothing outside
 * `stack`. Returns false on meeting an unusual frame, which only libunwind can step over. */
bool unwinder_walk(struct address_range stack, frame_visitor *visit, void *data);

/* Whether the frame that this address returns to has no caller that may be looked at. */
bool unwinder_is_outermost(uintptr_t address);
