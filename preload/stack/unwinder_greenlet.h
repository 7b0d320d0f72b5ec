/* A greenlet runs on its thread's stack, below frames that belong to others and have changed since
 * it began. Unwinding on into those reads through wild pointers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Hides greenlet's unwind tables from the libunwind that holds `function`, which then stops there
 * or checks each address that it reads. False if it cannot be done. Hold no lock. */
bool unwinder_greenlet_hide(const void *function);

/* How many of these return addresses, innermost first, come before any of greenlet's own. */
size_t unwinder_greenlet_cut(const uintptr_t *addresses, size_t count);
