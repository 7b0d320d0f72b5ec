/* Triton's kernels, which stalltrace_values/ttir computes from their IR. Thread-safe. */
#pragma once

#include <stdbool.h>

#include "nulldev/kernels/kernels.h"

/* `interpreter` is a Python function that lives for ever. Call this before the first launch. */
void null_triton_attach(const void *handle, void *interpreter);

/* Computes a launch, or has each replay of the stream's capture compute it. What the interpreter
 * cannot compute is marked. False, with nothing done, if the kernel has no interpreter. */
bool null_triton_launch(const struct null_kernel *kernel, const unsigned grid[3],
                        void *const *arguments, const void *stream);

/* How many bytes a kernel may reach from `address`: as null_bytes_from, but pinned memory too. */
size_t null_triton_reach(const void *address);
