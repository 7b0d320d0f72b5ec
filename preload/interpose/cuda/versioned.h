/* For wrappers of cuBLAS and cuDNN. As in cudart.c, there is one for each SONAME, which is never a
 * symbol's default version. */
#pragma once

#include "base/compiler.h"
#include "loader/forward.h"

enum {
    NOT_INITIALIZED = 1 /* in cuBLAS. In all three libraries, 0 is success. */
};

// clang-format off
#define EXPORTED(wrapper, function, soname, parameters) \
    EXPORT int wrapper parameters; \
    __asm__(".symver " #wrapper ", " #function "@" soname); \
    int wrapper parameters

/* Declares `real`, which is NULL if the library is not loaded. */
#define FIND_REAL(wrapper, function, soname) \
    static struct forward forward = {.symbol = #function, .library = (soname), .is_versioned = true}; \
    __typeof__(wrapper) *real = forward_target_for(&forward, __builtin_return_address(0))
// clang-format on
