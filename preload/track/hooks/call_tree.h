/* What traced hooks did in one backward pass: the functions they called, and what repeated in each.
 *
 * One invocation owns the tree at a time, from call_tree_open to call_tree_close. All of these are
 * called inside the recorder, and all but the last two with the GIL. */
#pragma once

#include "python/python_frames.h"

struct call_node;

/* False if another invocation has it. */
bool call_tree_open(uint32_t hook);

/* Adds the invocation's scans to the pass's, if it is whole. */
void call_tree_close(bool is_whole);

/* Counts a call of `code`, from `site` in `caller` or else from autograd. NULL if there is no room.
 * A generator that is resumed counts as called. */
struct call_node *call_tree_call(struct call_node *caller, struct python_frame site,
                                 const char *code);

/* `duration_ns` is for the call that ends. */
void call_tree_return(struct call_node *node, uint64_t duration_ns);

/* These three say what happened at `place`. */
void call_tree_parameter(struct call_node *node, struct python_frame place, size_t variable,
                         const void *parameter);
void call_tree_loop_trip(struct call_node *node, struct python_frame place);
void call_tree_allocations(struct call_node *node, struct python_frame place, uint32_t repeats);

/* Writes the long scans and the calls that lead to them, and empties the tree. */
void call_tree_write(void);

void call_tree_reset_after_fork(void);
