#include "base/address_map.h"

#include <sys/mman.h>

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 4096 /* a power of two */
};

struct address_entry {
    uintptr_t address, value;
};

static size_t home_slot(const struct address_map *map, uintptr_t address)
{
    return hash_word(0, address) & (map->capacity - 1);
}

/* The slots are followed by a bitmap of those in use. Most searches end at an empty slot, and the
 * small bitmap is more likely to be in the cache than the slot is. */
static size_t mapping_size(size_t capacity)
{
    return capacity * sizeof(struct address_entry) + capacity / 8;
}

static uint8_t *used_bits(const struct address_map *map, size_t slot)
{
    return (uint8_t *)(map->slots + map->capacity) + slot / 8;
}

static bool is_used(const struct address_map *map, size_t slot)
{
    return (*used_bits(map, slot) >> (slot % 8)) & 1;
}

static void fill(struct address_map *map, size_t slot, struct address_entry entry)
{
    map->slots[slot] = entry;
    *used_bits(map, slot) |= 1U << slot % 8;
}

static size_t slot_of(const struct address_map *map, uintptr_t address)
{
    size_t slot = home_slot(map, address);
    while (is_used(map, slot) && map->slots[slot].address != address)
        slot = (slot + 1) & (map->capacity - 1);
    return slot;
}

static bool grow(struct address_map *map)
{
    struct address_map larger = {NULL, map->capacity ? 2 * map->capacity : FIRST_CAPACITY,
                                 map->count};
    larger.slots = mmap(NULL, mapping_size(larger.capacity), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger.slots == MAP_FAILED)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (is_used(map, i))
            fill(&larger, slot_of(&larger, map->slots[i].address), map->slots[i]);
    if (map->slots)
        munmap(map->slots, mapping_size(map->capacity));
    *map = larger;
    return true;
}

bool address_map_put(struct address_map *map, uintptr_t address, uintptr_t value)
{
    if (2 * map->count >= map->capacity && !grow(map))
        return false;
    size_t slot = slot_of(map, address);
    if (!is_used(map, slot))
        map->count++;
    fill(map, slot, (struct address_entry){address, value});
    return true;
}

void address_map_clear(struct address_map *map)
{
    if (map->slots)
        munmap(map->slots, mapping_size(map->capacity));
    *map = (struct address_map){0};
}

uintptr_t address_map_get(const struct address_map *map, uintptr_t address)
{
    if (map->count == 0)
        return 0;
    size_t slot = slot_of(map, address);
    return is_used(map, slot) ? map->slots[slot].value : 0;
}

uintptr_t address_map_remove(struct address_map *map, uintptr_t address)
{
    if (map->count == 0)
        return 0;
    size_t hole = slot_of(map, address);
    if (!is_used(map, hole))
        return 0;
    uintptr_t value = map->slots[hole].value;
    /* Backward-shift deletion: entries that were probed past the hole move into it, so no tombstone
     * is needed. */
    size_t mask = map->capacity - 1;
    for (size_t at = (hole + 1) & mask; is_used(map, at); at = (at + 1) & mask) {
        size_t from_home = (at - home_slot(map, map->slots[at].address)) & mask;
        size_t from_hole = (at - hole) & mask;
        if (from_home >= from_hole) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    *used_bits(map, hole) &= ~(1U << hole % 8);
    map->count--;
    return value;
}
