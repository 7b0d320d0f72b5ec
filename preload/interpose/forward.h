/* Finds the function that a caller would have reached had the recorder not been preloaded.
 *
 * Look-ups are lazy, and a failure is never cached: the library may be loaded later. A library
 * that is forwarded to stays loaded. These keep errno, and work while the recorder is off. */
#pragma once

#include <stdatomic.h>

struct forward {
    const char *symbol;
    const char *library; /* its SONAME; for cudart, also its symbol version */
    void *_Atomic target; /* once it is the same for all callers */
};

void *forward_find(struct forward *forward);
void *forward_find_cudart(struct forward *forward, const void *caller);

/* For a library that a process has one of. NULL if it is not loaded. */
static inline void *forward_target(struct forward *forward)
{
    void *target = atomic_load_explicit(&forward->target, memory_order_acquire);
    return target ? target : forward_find(forward);
}

/* A process may hold several runtimes, each with its own state: `caller` picks among them. */
static inline void *forward_cudart_target(struct forward *forward, const void *caller)
{
    void *target = atomic_load_explicit(&forward->target, memory_order_acquire);
    return target ? target : forward_find_cudart(forward, caller);
}
