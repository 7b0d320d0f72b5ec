#include "nulldev/core/range_map.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/mapping.h"

enum {
    FIRST_CAPACITY = 512
};

static size_t first_ending_after(const struct range_map *map, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = map->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void grow(struct range_map *map)
{
    size_t capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY;
    size_t size = capacity * sizeof *map->ranges;
    void *ranges = mapping_grow(map->ranges, map->capacity * sizeof *map->ranges, size);
    if (!ranges) {
        perror("stalltrace: the null device cannot track memory");
        abort();
    }
    map->ranges = ranges;
    map->capacity = capacity;
}

void range_map_set(struct range_map *map, struct range range)
{
    if (range.start >= range.end)
        return;
    if (map->count + 2 > map->capacity)
        grow(map);
    struct range *ranges = map->ranges;
    size_t first = first_ending_after(map, range.start);
    size_t last = first;
    while (last < map->count && ranges[last].start < range.end)
        last++;
    struct range parts[3];
    size_t count = 0;
    if (first < last && ranges[first].start < range.start)
        parts[count++] = (struct range){ranges[first].start, range.start, ranges[first].label};
    if (range.label)
        parts[count++] = range;
    if (first < last && ranges[last - 1].end > range.end)
        parts[count++] = (struct range){range.end, ranges[last - 1].end, ranges[last - 1].label};
    if (first + count != last)
        memmove(ranges + first + count, ranges + last, (map->count - last) * sizeof *ranges);
    memcpy(ranges + first, parts, count * sizeof *ranges);
    map->count = map->count - (last - first) + count;
}

struct range range_map_first(const struct range_map *map, uintptr_t start, uintptr_t end)
{
    size_t index = first_ending_after(map, start);
    if (start >= end || index == map->count || map->ranges[index].start >= end)
        return (struct range){end, end, NULL};
    struct range found = map->ranges[index];
    return (struct range){found.start > start ? found.start : start,
                          found.end < end ? found.end : end, found.label};
}

void range_map_clear(struct range_map *map)
{
    if (map->ranges)
        munmap(map->ranges, map->capacity * sizeof *map->ranges);
    *map = (struct range_map){0};
}
