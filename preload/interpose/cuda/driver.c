#include "interpose/cuda/driver.h"

#include <cuda.h>
#include <stdatomic.h>
#include <string.h>

#include "base/compiler.h"
#include "interpose/cuda/parameters.h"

enum {
    /* The driver may give one name several addresses, by version and by default stream. Each
     * address needs its own wrapper, since a wrapper has no other way to know its target. */
    WRAPPERS_PER_FLAVOUR = 3,
    UNKNOWN_VERSION = 14000, /* a signature may change from here on, so nothing is wrapped */
};

struct driver_function {
    const char *name;
    unsigned since;
    void *_Atomic *targets; /* those of the legacy default stream, then each thread's own */
    void *wrappers[2 * WRAPPERS_PER_FLAVOUR];
};

/* cuda.h defines many of these names as macros, so the first macro that gets a name must paste or
 * quote it. */
// clang-format off
#define WRAPPER(wrapper, targets, text, slot, effect, ...) \
    static CUresult wrapper##slot(EACH(PARAMETER, __VA_ARGS__)) \
    { \
        CUresult (*real)(EACH(PARAMETER, __VA_ARGS__)) = (targets)[slot]; \
        struct cuda_call call = {.name = (text), .caller = __builtin_return_address(0), .per_thread_default = (slot) >= WRAPPERS_PER_FLAVOUR, UNPACK effect}; \
        cuda_call_begin(&call); \
        CUresult result = real(EACH(ARGUMENT, __VA_ARGS__)); \
        cuda_call_end(&call, (cudaError_t)result); \
        return result; \
    }

#define WRAPPERS(wrapper, targets, text, ...) \
    static void *_Atomic targets[2 * WRAPPERS_PER_FLAVOUR]; \
    WRAPPER(wrapper, targets, text, 0, __VA_ARGS__) WRAPPER(wrapper, targets, text, 1, __VA_ARGS__) \
    WRAPPER(wrapper, targets, text, 2, __VA_ARGS__) WRAPPER(wrapper, targets, text, 3, __VA_ARGS__) \
    WRAPPER(wrapper, targets, text, 4, __VA_ARGS__) WRAPPER(wrapper, targets, text, 5, __VA_ARGS__)

#define DRIVER_CALL(function, since, ...) WRAPPERS(wrap_##function##_, function##_targets, #function, __VA_ARGS__)
#include "api/driver_calls.h"
#undef DRIVER_CALL

#define DRIVER_CALL(function, since, ...) \
    {#function, since, function##_targets, \
     {wrap_##function##_0, wrap_##function##_1, wrap_##function##_2, wrap_##function##_3, wrap_##function##_4, wrap_##function##_5}},
static const struct driver_function functions[] = {
#include "api/driver_calls.h"
};
// clang-format on

static const struct driver_function *function_for(const struct entry_point_request *request)
{
    for (size_t i = 0; i < LENGTH(functions); i++)
        if (strcmp(functions[i].name, request->symbol) == 0)
            return request->version >= functions[i].since && request->version < UNKNOWN_VERSION
                       ? &functions[i]
                       : NULL;
    return NULL;
}

static bool asks_for_per_thread_stream(const struct cuda_call *call)
{
    unsigned long long flags = call->request->flags;
    return flags == cudaEnableDefault ? call->per_thread_default
                                      : (flags & cudaEnablePerThreadDefaultStream) != 0;
}

void driver_wrap_entry_point(const struct cuda_call *call)
{
    void **handed_out = call->request->function;
    const struct driver_function *function = function_for(call->request);
    if (!function || !*handed_out)
        return;
    size_t first = asks_for_per_thread_stream(call) ? WRAPPERS_PER_FLAVOUR : 0;
    for (size_t slot = first; slot < first + WRAPPERS_PER_FLAVOUR; slot++) {
        void *target = NULL;
        if (atomic_compare_exchange_strong(&function->targets[slot], &target, *handed_out) ||
            target == *handed_out) {
            *handed_out = function->wrappers[slot];
            return;
        }
    }
}
