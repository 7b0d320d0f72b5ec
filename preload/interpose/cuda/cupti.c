/* Notices another profiler, such as torch.profiler, before its first call reaches CUPTI, so that
 * --gpu-times can stop using CUPTI first. As in cudart.c, the wrappers are never a symbol's default
 * version. */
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
