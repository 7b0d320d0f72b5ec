/* Disjoint address ranges, each with a label. It takes no lock, and does not use malloc, whose
 * calls the recorder would count as the job's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    uintptr_t start, end;
    const char *label;
};

static inline struct range range_of(const void *start, size_t size, const void *label)
{
    return (struct range){(uintptr_t)start, (uintptr_t)start + size, label};
}

/* Zero it to start. */
struct range_map {
    struct range *ranges; /* sorted */
    size_t count, capacity;
};

/* Replaces whatever the range overlaps. A NULL label leaves nothing there. Aborts when the process
 * is out of memory, since a label that was lost would hide a wrong value. */
void range_map_set(struct range_map *map, struct range range);

/* The first part of [start, end) that has a label. Its own label is NULL if there is none. */
struct range range_map_first(const struct range_map *map, uintptr_t start, uintptr_t end);

void range_map_clear(struct range_map *map);
