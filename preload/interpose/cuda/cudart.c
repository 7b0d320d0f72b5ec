/* Expands api/cudart_calls.h into one wrapper per name, runtime and default-stream flavour.
 *
 * Each wrapper is exported under its runtime's symbol version, and never as the default: the
 * loader then tells us which runtime the caller was built for, and a dlsym that probes for CUDA
 * does not find us. */
#include "base/compiler.h"
#include "interpose/cuda/cuda_call.h"
#include "interpose/cuda/parameters.h"
#include "loader/forward.h"

// clang-format off
#define WRAPPER(function, major, per_thread, effect, ...) \
    EXPORT cudaError_t wrap_##function##_##major(EACH(PARAMETER, __VA_ARGS__)); \
    __asm__(".symver wrap_" #function "_" #major ", " #function "@libcudart.so." #major); \
    cudaError_t wrap_##function##_##major(EACH(PARAMETER, __VA_ARGS__)) \
    { \
        static struct forward forward = {.symbol = #function, .library = "libcudart.so." #major, .is_versioned = true}; \
        cudaError_t (*real)(EACH(PARAMETER, __VA_ARGS__)) = \
            forward_target_for(&forward, __builtin_return_address(0)); \
        struct cuda_call call = {.name = #function, .caller = __builtin_return_address(0), .per_thread_default = per_thread, UNPACK effect}; \
        cuda_call_begin(&call); \
        cudaError_t result = real ? real(EACH(ARGUMENT, __VA_ARGS__)) : cudaErrorSharedObjectSymbolNotFound; \
        cuda_call_end(&call, result); \
        return result; \
    }

#define FOR_V12(function, ...) WRAPPER(function, 12, __VA_ARGS__)
#define FOR_V13(function, ...) WRAPPER(function, 13, __VA_ARGS__)
#define FOR_BOTH(...) FOR_V12(__VA_ARGS__) FOR_V13(__VA_ARGS__)

#define TWIN_NONE(...)
#define TWIN__ptds(function, runtimes, ...) FOR_##runtimes(function##_ptds, true, __VA_ARGS__)
#define TWIN__ptsz(function, runtimes, ...) FOR_##runtimes(function##_ptsz, true, __VA_ARGS__)

#define CALL(function, runtimes, twin, ...) \
    FOR_##runtimes(function, false, __VA_ARGS__) \
    TWIN_##twin(function, runtimes, __VA_ARGS__)
// clang-format on

#include "api/cudart_calls.h"
