/* What a kernel's name says of its values, and of the units that multiply them. */
#pragma once

#include "model/signatures/signature.h"

/* The traits of several kernels are joined with `|`. */
enum kernel_trait {
    KERNEL_TENSOR_CORES = 1 << 0,
    KERNEL_PLAIN_CORES = 1 << 1,
    KERNEL_UNKNOWN_CORES = 1 << 2, /* with none of these three, it only helps a product */
    KERNEL_FLOAT16 = 1 << 3,
    KERNEL_BFLOAT16 = 1 << 4,
    KERNEL_FLOAT32 = 1 << 5,
    KERNEL_FLOAT64 = 1 << 6,
};

guint8 kernel_traits(const char *name);

/* DTYPE_UNKNOWN if they do not say. */
enum dtype kernel_traits_type(guint8 traits);

/* How kernels with these traits multiply float32 values. */
enum arithmetic kernel_traits_arithmetic(guint8 traits);
