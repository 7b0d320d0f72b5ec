/* The address ranges that CUDA handed out or pinned. Thread-safe.
 *
 * This is how pointers are classified without asking the runtime, which the recorder never does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum memory_kind {
    MEMORY_UNLISTED = 0,
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_PINNED,
};

struct memory_range {
    const char *start;
    size_t size;
    enum memory_kind kind;
};

/* Replaces the ranges that it overlaps: they were released out of our sight. */
void memory_map_add(struct memory_range range);

/* Removes and returns the range that starts at `start`; its size is 0 if there was none. */
struct memory_range memory_map_remove(const void *start);

/* The range that holds `address`, or one of kind MEMORY_UNLISTED. */
struct memory_range memory_map_find(const void *address);

void memory_map_reset_after_fork(void);
