/* The communicators and process groups that this process is in. Any thread, inside the recorder.
 *
 * All members derive the same key for a group from their own arguments, so the analyzer can join
 * them without the recorder ever communicating. The key comes from NCCL's unique id; for a split,
 * from the parent's key, its count of splits and the colour; for gloo, from the prefixes of its
 * store. */
#pragma once

#include "format/trace_format.h"

/* `handle` is the library's address for the group. An earlier group may have had the same one. */
void groups_add(const void *handle, struct group_record group);

/* The trace's number for it, or 0. */
uint32_t groups_number(const void *handle);

/* Call for every split, also one that leaves this process out. `child` is then NULL. */
void groups_split(const void *parent, const void *child, int32_t colour, int32_t order);

/* A key-value store that puts `prefix` before the keys of `inner`. It names a gloo group. */
void groups_add_store(const void *store, const void *inner, uint64_t prefix);
void groups_add_on_store(const void *handle, const void *store, int32_t rank, int32_t size);

void groups_reset_after_fork(void);
