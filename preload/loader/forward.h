/* Finds the function that a caller would have reached had the recorder not been preloaded.
 *
 * That is the next definition in the global scope, which may be another interposer's. PyTorch's
 * wheels put only cudart in that scope, so the symbol tables of all loaded objects are searched
 * next, preferring those that the caller links to.
 *
 * Look-ups are lazy, and a failure is not cached: the library may be loaded later. So a wrapper's
 * first call, and its first after a dlclose, waits for the loader's lock. These keep errno, and
 * work while the recorder is off. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct forward {
    const char *symbol;
    const char *library;  /* its SONAME */
    void *_Atomic target; /* once it is the same for all callers */
    struct forward *next;
    bool is_versioned; /* the SONAME is also its symbol version */
    atomic_bool is_listed, is_missing;
};

void *forward_find(struct forward *forward);
_Noreturn void *forward_fail(const struct forward *forward);
void *forward_find_for(struct forward *forward, const void *caller);

/* For a function that some builds of a loaded library lack. A failure is final. */
void *forward_optional(struct forward *forward);

/* Call after a library may have been unloaded. */
void forward_forget_targets(void);

/* For a library that a process has one of. NULL if it is not loaded. */
static inline void *forward_target(struct forward *forward)
{
    void *target = atomic_load_explicit(&forward->target, memory_order_acquire);
    return target ? target : forward_find(forward);
}

/* The same, but ends the process if it is missing, as the loader would have without us. */
static inline void *forward_required(struct forward *forward)
{
    void *target = forward_target(forward);
    return target ? target : forward_fail(forward);
}

/* A process may hold several runtimes, each with its own state: `caller` picks among them. */
static inline void *forward_target_for(struct forward *forward, const void *caller)
{
    void *target = atomic_load_explicit(&forward->target, memory_order_acquire);
    return target ? target : forward_find_for(forward, caller);
}
