/* Expands api/nccl_calls.h. NCCL has no symbol versions, and is often outside the global scope. */
#include "api/nccl_calls.h"
#include "core/compiler.h"
#include "format/trace_format.h"
#include "interpose/collective.h"
#include "interpose/forward.h"

typedef uintptr_t word;
typedef int nccl_fn(word, word, word, word, word, word, word, word, word);

static uint64_t bytes_of(word count, word type_argument)
{
    static const uint8_t sizes[] = {NCCL_TYPE_SIZES};
    uint32_t type = (uint32_t)type_argument; /* the register's upper half is undefined */
    return type < LENGTH(sizes) ? count * sizes[type] : 0;
}

// clang-format off
#define WRAPPER(function, count_at, event_flags) \
    EXPORT nccl_fn function; \
    int function(word a, word b, word c, word d, word e, word f, word g, word h, word i) \
    { \
        static struct forward forward = {.symbol = #function, .library = NCCL_LIBRARY}; \
        nccl_fn *real = forward_target_for(&forward, __builtin_return_address(0)); \
        const word first[] = {a, b, c, d}; \
        struct collective call = {.name = #function, .flags = (event_flags), .bytes = bytes_of(first[count_at], first[(count_at) + 1])}; \
        collective_begin(&call); \
        int result = real ? real(a, b, c, d, e, f, g, h, i) : NCCL_SYSTEM_ERROR; \
        call.succeeded = result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS; \
        collective_end(&call); \
        return result; \
    }
// clang-format on

NCCL_CALLS(WRAPPER)
