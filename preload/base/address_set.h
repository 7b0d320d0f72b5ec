/* A set of non-null addresses, in memory of its own. Callers lock. Zero it to start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_set {
    uintptr_t *slots;
    size_t capacity;
    size_t count;
};

/* False if there is no memory for it. */
bool address_set_add(struct address_set *set, uintptr_t address);

bool address_set_has(const struct address_set *set, uintptr_t address);

/* False if it was not there. */
bool address_set_remove(struct address_set *set, uintptr_t address);
