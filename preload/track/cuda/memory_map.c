#include "track/cuda/memory_map.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "base/mapping.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct memory_range *ranges; /* sorted and disjoint */
static size_t count, capacity;

static size_t first_ending_after(const void *address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)ranges[middle].start + ranges[middle].size > (uintptr_t)address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool reserve_one_more(void)
{
    if (count < capacity)
        return true;
    size_t larger = capacity ? 2 * capacity : 1024;
    void *grown = mapping_grow(ranges, capacity * sizeof *ranges, larger * sizeof *ranges);
    if (!grown)
        return false;
    ranges = grown;
    capacity = larger;
    return true;
}

static void move_tail(size_t from, size_t to)
{
    memmove(ranges + to, ranges + from, (count - from) * sizeof *ranges);
    count = count - from + to;
}

void memory_map_add(struct memory_range range)
{
    pthread_mutex_lock(&lock);
    if (range.size > 0 && reserve_one_more()) {
        size_t first = first_ending_after(range.start);
        size_t end = first;
        while (end < count && (uintptr_t)ranges[end].start < (uintptr_t)range.start + range.size)
            end++;
        move_tail(end, first + 1);
        ranges[first] = range;
    }
    pthread_mutex_unlock(&lock);
}

struct memory_range memory_map_remove(const void *start)
{
    struct memory_range removed = {0};
    pthread_mutex_lock(&lock);
    size_t index = first_ending_after(start);
    if (index < count && ranges[index].start == start) {
        removed = ranges[index];
        move_tail(index + 1, index);
    }
    pthread_mutex_unlock(&lock);
    return removed;
}

struct memory_range memory_map_find(const void *address)
{
    struct memory_range found = {0};
    pthread_mutex_lock(&lock);
    size_t index = first_ending_after(address);
    if (index < count && (uintptr_t)ranges[index].start <= (uintptr_t)address)
        found = ranges[index];
    pthread_mutex_unlock(&lock);
    return found;
}

void memory_map_reset_after_fork(void)
{
    /* Another thread may have been moving the table, so it is left behind, not unmapped. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ranges = NULL;
    count = capacity = 0;
}
