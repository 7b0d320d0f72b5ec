/* Maps non-null addresses to values other than 0, in memory of its own. Callers lock. Zero it to
 * start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_map {
    struct address_entry *slots;
    size_t capacity;
    size_t count;
};

/* False if there is no memory for it. */
bool address_map_put(struct address_map *map, uintptr_t address, uintptr_t value);

/* Gives its memory back. */
void address_map_clear(struct address_map *map);

/* Both return the address's value, or 0 if it has none. */
uintptr_t address_map_get(const struct address_map *map, uintptr_t address);
uintptr_t address_map_remove(struct address_map *map, uintptr_t address);
