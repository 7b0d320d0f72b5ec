#include "base/address_set.h"

#include <sys/mman.h>

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 4096 /* a power of two */
};

static size_t home_slot(const struct address_set *set, uintptr_t address)
{
    return hash_word(0, address) & (set->capacity - 1);
}

/* The slots are followed by a bitmap of those in use. Most searches end at an empty slot, and the
 * small bitmap is more likely to be in the cache than the slot is. */
static size_t mapping_size(size_t capacity)
{
    return capacity * sizeof(uintptr_t) + capacity / 8;
}

static uint8_t *used_bits(const struct address_set *set, size_t slot)
{
    return (uint8_t *)(set->slots + set->capacity) + slot / 8;
}

static bool is_used(const struct address_set *set, size_t slot)
{
    return (*used_bits(set, slot) >> (slot % 8)) & 1;
}

static void fill(struct address_set *set, size_t slot, uintptr_t address)
{
    set->slots[slot] = address;
    *used_bits(set, slot) |= 1U << slot % 8;
}

static size_t slot_of(const struct address_set *set, uintptr_t address)
{
    size_t slot = home_slot(set, address);
    while (is_used(set, slot) && set->slots[slot] != address)
        slot = (slot + 1) & (set->capacity - 1);
    return slot;
}

static bool grow(struct address_set *set)
{
    struct address_set larger = {NULL, set->capacity ? 2 * set->capacity : FIRST_CAPACITY,
                                 set->count};
    larger.slots = mmap(NULL, mapping_size(larger.capacity), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger.slots == MAP_FAILED)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (is_used(set, i))
            fill(&larger, slot_of(&larger, set->slots[i]), set->slots[i]);
    if (set->slots)
        munmap(set->slots, mapping_size(set->capacity));
    *set = larger;
    return true;
}

bool address_set_add(struct address_set *set, uintptr_t address)
{
    if (2 * set->count >= set->capacity && !grow(set))
        return false;
    size_t slot = slot_of(set, address);
    if (!is_used(set, slot))
        set->count++;
    fill(set, slot, address);
    return true;
}

bool address_set_has(const struct address_set *set, uintptr_t address)
{
    return set->count > 0 && is_used(set, slot_of(set, address));
}

bool address_set_remove(struct address_set *set, uintptr_t address)
{
    if (set->count == 0)
        return false;
    size_t hole = slot_of(set, address);
    if (!is_used(set, hole))
        return false;
    /* Backward-shift deletion: entries that were probed past the hole move into it, so no tombstone
     * is needed. */
    size_t mask = set->capacity - 1;
    for (size_t at = (hole + 1) & mask; is_used(set, at); at = (at + 1) & mask) {
        size_t from_home = (at - home_slot(set, set->slots[at])) & mask;
        size_t from_hole = (at - hole) & mask;
        if (from_home >= from_hole) {
            set->slots[hole] = set->slots[at];
            hole = at;
        }
    }
    *used_bits(set, hole) &= ~(1U << hole % 8);
    set->count--;
    return true;
}
