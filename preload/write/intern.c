#include "write/intern.h"

#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

/* The table starts small. Keys are spread all over it, so a large one would cost a page fault for
 * each key. */
enum {
    FIRST_CAPACITY = 1 << 12,
    GROWTH = 4,
    LAST_CAPACITY = 1 << 18,
};

struct __attribute__((packed)) entry {
    uint64_t key;
    uint32_t number;
};

static struct entry first_entries[FIRST_CAPACITY];
static struct entry *entries = first_entries;
static size_t capacity = FIRST_CAPACITY, used;

static struct entry *entry_of(uint64_t key)
{
    size_t slot = key & (capacity - 1);
    while (entries[slot].number && entries[slot].key != key)
        slot = (slot + 1) & (capacity - 1);
    return &entries[slot];
}

uint32_t intern_find(uint64_t key)
{
    return entry_of(key)->number;
}

/* A table that cannot grow is emptied. */
static void make_room(void)
{
    struct entry *old = entries;
    size_t old_capacity = capacity;
    void *larger = capacity == LAST_CAPACITY
                       ? MAP_FAILED
                       : mmap(NULL, GROWTH * capacity * sizeof *old, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (larger == MAP_FAILED) {
        memset(entries, 0, capacity * sizeof *entries);
        used = 0;
        return;
    }
    entries = larger;
    capacity *= GROWTH;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].number)
            *entry_of(old[i].key) = old[i];
    if (old != first_entries)
        munmap(old, old_capacity * sizeof *old);
}

void intern_add(uint64_t key, uint32_t number)
{
    if (used == capacity / 4 * 3)
        make_room();
    used++;
    *entry_of(key) = (struct entry){key, number};
}

void intern_reset_after_fork(void)
{
    /* Another thread may have been moving the table, so it is left behind, not unmapped. */
    if (used > 0 || entries != first_entries)
        memset(first_entries, 0, sizeof first_entries);
    entries = first_entries;
    capacity = FIRST_CAPACITY;
    used = 0;
}
