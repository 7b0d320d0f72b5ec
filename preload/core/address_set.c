#include "core/address_set.h"

#include <sys/mman.h>

#include "core/hash.h"

enum {
    FIRST_CAPACITY = 4096 /* a power of two */
};

static size_t home_of(const struct address_set *set, uintptr_t address)
{
    return hash_word(0, address) & (set->capacity - 1);
}

static size_t slot_of(const struct address_set *set, uintptr_t address)
{
    size_t slot = home_of(set, address);
    while (set->slots[slot] && set->slots[slot] != address)
        slot = (slot + 1) & (set->capacity - 1);
    return slot;
}

static bool grow(struct address_set *set)
{
    struct address_set larger = {NULL, set->capacity ? 2 * set->capacity : FIRST_CAPACITY,
                                 set->count};
    larger.slots = mmap(NULL, larger.capacity * sizeof *larger.slots, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger.slots == MAP_FAILED)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i])
            larger.slots[slot_of(&larger, set->slots[i])] = set->slots[i];
    if (set->slots)
        munmap(set->slots, set->capacity * sizeof *set->slots);
    *set = larger;
    return true;
}

bool address_set_add(struct address_set *set, uintptr_t address)
{
    if (2 * set->count >= set->capacity && !grow(set))
        return false;
    uintptr_t *slot = &set->slots[slot_of(set, address)];
    set->count += *slot == 0;
    *slot = address;
    return true;
}

bool address_set_has(const struct address_set *set, uintptr_t address)
{
    return set->count > 0 && set->slots[slot_of(set, address)];
}

bool address_set_remove(struct address_set *set, uintptr_t address)
{
    size_t hole = set->count ? slot_of(set, address) : 0;
    if (set->count == 0 || !set->slots[hole])
        return false;
    /* Entries that had to pass the hole move back into it, so no marker is left behind. */
    size_t mask = set->capacity - 1;
    for (size_t at = (hole + 1) & mask; set->slots[at]; at = (at + 1) & mask) {
        if (((at - home_of(set, set->slots[at])) & mask) >= ((at - hole) & mask)) {
            set->slots[hole] = set->slots[at];
            hole = at;
        }
    }
    set->slots[hole] = 0;
    set->count--;
    return true;
}
