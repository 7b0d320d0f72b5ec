/* Kernels that are launched outside PyTorch's operations: Triton's, and those of extensions. They
 * do not run, so what they may write is marked. Thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "nulldev/kernels/signature.h"

struct null_kernel {
    const char *cause;
    struct signature signature;
    void *interpreter; /* see triton.h */
};

/* Learns what it can of a kernel. `image` is a cubin, a fat binary or PTX, and is not kept. NULL if
 * the host is out of memory. Release it with free(). */
struct null_kernel *null_kernel_new(const char *name, const void *image);

/* How many bytes of an image to keep. */
size_t null_image_size(const void *image);

/* Whether a file's bytes, which a NUL follows, hold all that their header declares. */
bool null_image_is_whole(const char *bytes, size_t size);

/* Whether a launch on this thread must mark its outputs. It need not inside an operation, where the
 * hook computes them, or when values are zeros. */
bool null_launch_is_opaque(void);

/* `arguments` points to each of its arguments. A NULL kernel is one of which nothing is known. */
void null_launch(const struct null_kernel *kernel, void *const *arguments, const void *stream);

/* For arguments that come in one buffer. */
void null_launch_packed(const struct null_kernel *kernel, const void *buffer, size_t size,
                        const void *stream);
