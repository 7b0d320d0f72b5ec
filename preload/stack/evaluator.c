#include "stack/evaluator.h"

#include <stdatomic.h>

#include "core/hash.h"
#include "stack/unwinder.h"

enum {
    CAPACITY = 8192,
    MAX_PROBES = 64,
};

/* Each entry is a return address, shifted left, with the answer in its lowest bit. */
static atomic_uintptr_t answers[CAPACITY];

/* The entry for `address`, else a free one, else NULL. */
static atomic_uintptr_t *slot_of(uintptr_t address)
{
    size_t first = hash_word(0, address);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        atomic_uintptr_t *slot = &answers[(first + probe) % CAPACITY];
        uintptr_t entry = atomic_load_explicit(slot, memory_order_relaxed);
        if (entry == 0 || entry >> 1 == address)
            return slot;
    }
    return NULL;
}

static void remember(uintptr_t address, bool is_evaluator)
{
    atomic_uintptr_t *slot = slot_of(address);
    uintptr_t empty = 0;
    if (slot)
        atomic_compare_exchange_strong(slot, &empty, address << 1 | is_evaluator);
}

static bool learn_frame(uintptr_t address, uintptr_t stack_low, uintptr_t stack_high, void *data)
{
    const struct python_stack *stack = data;
    bool holds_anchor = false;
    bool anchors_remain = false;
    for (size_t i = 0; i < stack->anchor_count; i++) {
        holds_anchor |= stack->anchors[i] >= stack_low && stack->anchors[i] < stack_high;
        anchors_remain |= stack->anchors[i] >= stack_high;
    }
    if (range_holds(python_runtime()->interpreter, address))
        remember(address, holds_anchor);
    return anchors_remain;
}

bool is_evaluator_frame(uintptr_t address, const struct python_stack *stack)
{
    atomic_uintptr_t *slot = slot_of(address);
    if (slot && *slot == 0) {
        unwinder_walk(learn_frame, (void *)stack);
        remember(address, false); /* if the walk never reached it, do not walk again */
        slot = slot_of(address);
    }
    return slot && *slot == (address << 1 | 1);
}
