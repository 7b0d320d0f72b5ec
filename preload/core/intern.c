#include "core/intern.h"

#include <stddef.h>
#include <string.h>

enum {
    CAPACITY = 1 << 18,
    MAX_USED = CAPACITY / 4 * 3,
};

static uint64_t keys[CAPACITY];
static uint32_t numbers[CAPACITY];
static size_t used;

static size_t slot_of(uint64_t key)
{
    size_t slot = key % CAPACITY;
    while (numbers[slot] && keys[slot] != key)
        slot = (slot + 1) % CAPACITY;
    return slot;
}

uint32_t intern_find(uint64_t key)
{
    return numbers[slot_of(key)];
}

void intern_add(uint64_t key, uint32_t number)
{
    if (used == MAX_USED)
        intern_clear();
    used++;
    size_t slot = slot_of(key);
    keys[slot] = key;
    numbers[slot] = number;
}

void intern_clear(void)
{
    if (used > 0)
        memset(numbers, 0, sizeof numbers);
    used = 0;
}
