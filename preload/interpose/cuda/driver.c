#include "interpose/cuda/driver.h"

#include <cuda.h>
#include <stdatomic.h>
#include <string.h>

#include "base/compiler.h"
#include "interpose/cuda/parameters.h"
#include "loader/forward.h"
#include "loader/modules.h"

#define DRIVER_LIBRARY "libcuda.so.1"
#define PER_THREAD_SUFFIX "_ptsz"

enum {
    /* The driver may give one name several addresses, by version and by default stream. Each
     * address needs its own wrapper, since a wrapper has no other way to know its target. */
    WRAPPERS_PER_FLAVOUR = 3,
    UNKNOWN_VERSION = 14000, /* a signature may change from here on, so nothing is wrapped */
};

struct driver_function {
    const char *name;
    unsigned since;
    const char *twin;       /* NULL unless it is wrapped for direct callers too */
    void *_Atomic *targets; /* those of the legacy default stream, then each thread's own */
    void *wrappers[2 * WRAPPERS_PER_FLAVOUR];
};

/* NVIDIA's libraries build their own calls from the driver's. Those calls are counted, or stand
 * for nothing that a user wrote, so the libraries get the driver untouched. */
static const char *const nvidias_libraries[] = {
    "libcuda.",  "libcudart",   "libcublas",   "libcudnn", "libcufft",  "libcufile", "libcupti",
    "libcurand", "libcusolver", "libcusparse", "libnccl",  "libnvidia", "libnvrtc",  "libnvshmem",
};

// clang-format off
#define BODY(text, per_thread, effect, ...) \
    struct cuda_call call = {.name = (text), .caller = __builtin_return_address(0), .per_thread_default = (per_thread), UNPACK effect}; \
    cuda_call_begin(&call); \
    CUresult result = real ? real(EACH(ARGUMENT, __VA_ARGS__)) : CUDA_ERROR_NOT_INITIALIZED; \
    cuda_call_end(&call, (cudaError_t)result); \
    return result;

#define WRAPPER(wrapper, targets, text, slot, effect, ...) \
    static CUresult wrapper##slot(EACH(PARAMETER, __VA_ARGS__)) \
    { \
        CUresult (*real)(EACH(PARAMETER, __VA_ARGS__)) = (targets)[slot]; \
        BODY(text, (slot) >= WRAPPERS_PER_FLAVOUR, effect, __VA_ARGS__) \
    }

#define WRAPPERS(wrapper, targets, text, ...) \
    static void *_Atomic targets[2 * WRAPPERS_PER_FLAVOUR]; \
    WRAPPER(wrapper, targets, text, 0, __VA_ARGS__) WRAPPER(wrapper, targets, text, 1, __VA_ARGS__) \
    WRAPPER(wrapper, targets, text, 2, __VA_ARGS__) WRAPPER(wrapper, targets, text, 3, __VA_ARGS__) \
    WRAPPER(wrapper, targets, text, 4, __VA_ARGS__) WRAPPER(wrapper, targets, text, 5, __VA_ARGS__)

/* For callers that link to the driver. It is exported under the recorder's first version, and not
 * as the default: their references bind to it, and a dlsym that probes for CUDA does not find it. */
#define LINKED(wrapper, text, suffix, per_thread, effect, ...) \
    EXPORT CUresult wrapper(EACH(PARAMETER, __VA_ARGS__)); \
    __asm__(".symver " #wrapper ", " text suffix "@STALLTRACE_1"); \
    CUresult wrapper(EACH(PARAMETER, __VA_ARGS__)) \
    { \
        static struct forward forward = {.symbol = text suffix, .library = DRIVER_LIBRARY}; /* NOLINT */ \
        CUresult (*real)(EACH(PARAMETER, __VA_ARGS__)) = forward_target_for(&forward, __builtin_return_address(0)); \
        BODY(text, per_thread, effect, __VA_ARGS__) \
    }
#define TWIN_NONE(...)
#define TWIN__v2(wrapper, text, ...) LINKED(wrapper, text, "_v2", false, __VA_ARGS__)
#define TWIN__ptsz(wrapper, text, ...) LINKED(wrapper, text, PER_THREAD_SUFFIX, true, __VA_ARGS__)

/* cuda.h defines many of these names as macros, so the first macro that gets a name must paste or
 * quote it. */
#define DRIVER_CALL(function, since, ...) WRAPPERS(wrap_##function##_, function##_targets, #function, __VA_ARGS__)
#define DIRECT_CALL(function, since, twin, ...) \
    WRAPPERS(wrap_##function##_, function##_targets, #function, __VA_ARGS__) \
    LINKED(wrap_##function##_linked, #function, "", false, __VA_ARGS__) \
    TWIN_##twin(wrap_##function##_twin, #function, __VA_ARGS__)
#include "api/driver_calls.h"
#undef DRIVER_CALL
#undef DIRECT_CALL

#define ROW(text, since, twin, targets, wrapper) \
    {text, since, twin, targets, {wrapper##0, wrapper##1, wrapper##2, wrapper##3, wrapper##4, wrapper##5}},
#define DRIVER_CALL(function, since, ...) ROW(#function, since, NULL, function##_targets, wrap_##function##_)
#define DIRECT_CALL(function, since, twin, ...) ROW(#function, since, #function #twin, function##_targets, wrap_##function##_)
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

static const struct driver_function *direct_function(const char *symbol)
{
    for (const struct driver_function *each = functions; each < functions + LENGTH(functions);
         each++)
        if (each->twin && (strcmp(each->name, symbol) == 0 || strcmp(each->twin, symbol) == 0))
            return each;
    return NULL;
}

static bool is_nvidias(const void *caller)
{
    const char *path = module_find((uintptr_t)caller).name;
    const char *slash = path ? strrchr(path, '/') : NULL;
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; name && i < LENGTH(nvidias_libraries); i++)
        if (strncmp(name, nvidias_libraries[i], strlen(nvidias_libraries[i])) == 0)
            return true;
    return false;
}

static void *wrapper_for(const struct driver_function *function, bool per_thread, void *address)
{
    size_t first = per_thread ? WRAPPERS_PER_FLAVOUR : 0;
    for (size_t slot = first; address && slot < first + WRAPPERS_PER_FLAVOUR; slot++) {
        void *target = NULL;
        if (atomic_compare_exchange_strong(&function->targets[slot], &target, address) ||
            target == address)
            return function->wrappers[slot];
    }
    return address;
}

/* The driver's flags have the runtime's numbers. */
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
    if (!function || (call->is_past_runtime && !function->twin))
        return;
    if (!function->twin || !is_nvidias(call->caller))
        *handed_out = wrapper_for(function, asks_for_per_thread_stream(call), *handed_out);
}

bool driver_wraps_symbol(const char *symbol, const void *caller)
{
    return direct_function(symbol) && !is_nvidias(caller);
}

void *driver_wrap_symbol(const char *symbol, void *function)
{
    return wrapper_for(direct_function(symbol), strstr(symbol, PER_THREAD_SUFFIX), function);
}
