/* Follows things from their making to their end, and writes the piles of trace_piles.h.
 *
 * A job in which nothing grows is watched in few steps, and gets no stacks. A thing is known by any
 * number but 0 that no other live one of its kind has. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "format/trace_piles.h"
#include "track/host/host_clock.h"

enum {
    MOST_PILED_HOOKS = 1 << 15 /* few, since each is looked at in every step */
};

/* What the hot hooks read. */
struct pile_state {
    atomic_bool is_watched;
    atomic_bool wants_ends; /* it is watched, or holds something */
};

extern struct pile_state pile_states[PILE_KIND_COUNT];

/* Whether what the calling thread makes now should be added. What other threads keep, such as a
 * queue of batches, depends on timing, and torch.compile keeps graphs of its own. */
static inline bool piles_want(enum pile_kind kind)
{
    return atomic_load_explicit(&pile_states[kind].is_watched, memory_order_relaxed) &&
           host_role != ROLE_NONE && host_clock_part() != HOST_COMPILE;
}

/* Inside the recorder. False if there is no room for it. */
bool piles_add(enum pile_kind kind, uintptr_t thing, size_t bytes);

void piles_add_watched_block(enum pile_kind kind, uintptr_t block, size_t bytes);

/* For the memory of any tensor or array, on any thread. */
static inline void piles_add_block(enum pile_kind kind, uintptr_t block, size_t bytes)
{
    if (atomic_load_explicit(&pile_states[kind].is_watched, memory_order_relaxed))
        piles_add_watched_block(kind, block, bytes);
}

void piles_remove_if_held(enum pile_kind kind, uintptr_t thing);

/* On any thread, inside the recorder or not, and whether or not the thing was added. */
static inline void piles_remove(enum pile_kind kind, uintptr_t thing)
{
    if (atomic_load_explicit(&pile_states[kind].wants_ends, memory_order_relaxed))
        piles_remove_if_held(kind, thing);
}

/* The ends of this kind's things are reported from now on, so it can be watched. */
void piles_enable(enum pile_kind kind);

/* The steps that piles_end_step has ended. */
uint64_t piles_steps(void);

/* Inside the recorder, after the event that ends a step. */
void piles_end_step(void);

void piles_reset_after_fork(void);
