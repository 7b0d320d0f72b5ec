/* Triton's kernels, which stalltrace_values/ttir computes from their IR. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "nulldev/kernels/kernels.h"

/* `interpreter` is a Python function that lives for ever. Call this before the first launch. */
void null_triton_attach(const void *handle, void *interpreter);

/* Computes a launch, or has each replay of the stream's capture compute it. What the interpreter
 * cannot compute is marked. False, with nothing done, if the kernel has no interpreter. */
bool null_triton_launch(const struct null_kernel *kernel, const unsigned grid[3],
                        void *const *arguments, const void *stream);

/* How many bytes a kernel may reach from `address`: as null_bytes_from, but pinned memory too. */
size_t null_triton_reach(const void *address);

/* One load or store, for each of its lanes. */
struct null_lanes {
    const uint64_t *pointers; /* addresses, divided by `size` */
    const bool *mask;         /* NULL if every lane takes part */
    char *values;
    size_t count, size;
};

/* Stops at the first element that is marked or out of reach, and returns the mark's cause or
 * null_triton_stray. Writing an element clears its mark. */
const char *null_triton_access(const struct null_lanes *lanes, bool writes);
extern const char null_triton_stray[];
