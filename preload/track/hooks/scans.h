/* What traced hooks did in one backward pass: the functions they called, and what repeated in each.
 *
 * One invocation owns the scans at a time, from scans_open to scans_close. All of these are called
 * inside the recorder, and all but the last two with the GIL. */
#pragma once

#include "track/tracing/call_tree.h"

/* Returns the pass's call tree, or NULL if another invocation has it. */
struct call_tree *scans_open(uint32_t hook);

/* Adds the invocation's scans to the pass's, if it is whole. */
void scans_close(bool is_whole);

/* Call these as a node's function is entered and left. `duration_ns` is for the call that ends. */
void scans_call(const struct call_node *node);
void scans_return(const struct call_node *node, uint64_t duration_ns);

/* These three say what happened at `place`. */
void scans_parameter(const struct call_node *node, struct python_frame place, size_t variable,
                     const void *parameter);
void scans_loop_trip(const struct call_node *node, struct python_frame place);
void scans_allocations(const struct call_node *node, struct python_frame place, uint32_t repeats);

/* Writes the long scans and the calls that lead to them, and empties the tree. */
void scans_write(void);

void scans_reset_after_fork(void);
