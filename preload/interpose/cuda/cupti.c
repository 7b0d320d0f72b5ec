/* Notices another profiler, such as torch.profiler, before its first call reaches CUPTI, so that
 * --gpu-times can stop using CUPTI first. As in cudart.c, the wrappers are never a symbol's default
 * version.
 *
 * A profiler that finds CUPTI by dlsym, as Triton's Proton does, bypasses these. If it starts
 * during a round, it is noticed only at the round's end. It then gets our open buffers, and our
 * activity kinds stay on, so every later step costs as much as a timed one. If it never subscribes,
 * it is not noticed at all, and each round takes CUPTI from it. */
#include <cupti_result.h>

#include "base/compiler.h"
#include "loader/forward.h"
#include "track/gpu_times/gpu_times.h"

/* Each of these calls takes up to four integers or pointers, and ignores the other registers. */
typedef CUptiResult cupti_fn(void *, void *, void *, void *);

// clang-format off
#define WRAPPER(function, major) \
    EXPORT cupti_fn wrap_##function##_##major; \
    __asm__(".symver wrap_" #function "_" #major ", " #function "@libcupti.so." #major); \
    CUptiResult wrap_##function##_##major(void *a, void *b, void *c, void *d) \
    { \
        static struct forward forward = {.symbol = #function, .library = "libcupti.so." #major, .is_versioned = true}; \
        cupti_fn *real = forward_target_for(&forward, __builtin_return_address(0)); \
        gpu_times_release_cupti(); \
        return real ? real(a, b, c, d) : CUPTI_ERROR_NOT_INITIALIZED; \
    }
#define FOR_BOTH(function) WRAPPER(function, 12) WRAPPER(function, 13)

FOR_BOTH(cuptiSubscribe)
FOR_BOTH(cuptiActivityRegisterCallbacks)
FOR_BOTH(cuptiActivityRegisterTimestampCallback)
FOR_BOTH(cuptiActivitySetAttribute)
FOR_BOTH(cuptiActivityEnable)
FOR_BOTH(cuptiActivityEnableContext)
FOR_BOTH(cuptiFinalize)
WRAPPER(cuptiSubscribe_v2, 13)
// clang-format on
