/* Counts and times autograd hooks, and has them traced when they are due.
 * Any thread, inside the recorder. */
#pragma once

#include <stdbool.h>

#include "python/python_hook.h"

struct hook;

/* One invocation. It lives on the C stack of the call that it brackets. */
struct hook_scope {
    struct hook *hook;     /* NULL if nothing is being recorded */
    const uint32_t *outer; /* what innermost_hook was before */
    uint64_t start_ns;
    uint64_t host_allocs_before;
    bool is_traced;
};

/* `name` is a string literal. */
void hooks_enter_native(struct hook_scope *scope, const char *name, enum hook_kind kind);

/* Hold the GIL, here and when the scope is left. Several hooks on one module are all counted as the
 * first. */
void hooks_enter_python(struct hook_scope *scope, struct python_hook hook);

/* Writes nothing, so it may also be called once the recorder is off. */
void hooks_leave(struct hook_scope *scope);

/* Leaves this thread's current invocation out of the counts. It is for a native hook that only
 * calls another hook. */
void hooks_discount_current(void);

/* At the end of a backward pass. */
void hooks_write_tallies(void);

void hooks_reset_after_fork(void);
