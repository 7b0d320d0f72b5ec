/* Expands api/gloo_calls.h. Sizes come from PyTorch's stable C interface, which takes the address
 * of an at::Tensor. They are read once gloo has accepted the tensors. */
#include "api/gloo_calls.h"
#include "api/torch_symbols.h"
#include "core/compiler.h"
#include "format/trace_format.h"
#include "interpose/collective.h"
#include "interpose/forward.h"

enum shape {
    SHAPE_NONE,
    SHAPE_TENSOR,
    SHAPE_LIST,
};

/* A std::vector of at::Tensor, each of which is one pointer. */
struct tensor_list {
    void **begin;
    void **end;
};

/* The result's address, the process group, and then up to five arguments of one word each. */
typedef void *method_fn(void *result, void *group, void *, void *, void *, void *, void *);

static uint64_t tensor_bytes(void *tensor)
{
    static struct forward functions[] = {
        {.symbol = "aoti_torch_get_numel", .library = TORCH_CPU_LIBRARY},
        {.symbol = "aoti_torch_get_dtype", .library = TORCH_CPU_LIBRARY},
        {.symbol = "aoti_torch_dtype_element_size", .library = TORCH_CPU_LIBRARY},
    };
    int32_t (*get_elements)(void *, int64_t *) = forward_target(&functions[0]);
    int32_t (*get_type)(void *, int32_t *) = forward_target(&functions[1]);
    size_t (*get_size)(int32_t) = forward_target(&functions[2]);
    int64_t elements;
    int32_t type;
    if (!get_elements || !get_type || !get_size || get_elements(tensor, &elements) != 0 ||
        elements <= 0 || get_type(tensor, &type) != 0)
        return 0;
    return (uint64_t)elements * get_size(type);
}

static uint64_t bytes_of(void *argument, enum shape shape)
{
    const struct tensor_list *list = argument;
    uint64_t bytes = shape == SHAPE_TENSOR ? tensor_bytes(argument) : 0;
    for (size_t i = 0; shape == SHAPE_LIST && list->begin + i != list->end; i++)
        bytes += tensor_bytes(list->begin + i);
    return bytes;
}

// clang-format off
#define WRAPPER(method, mangled, sized_by, shape, event_flags) \
    EXPORT method_fn gloo_##method __asm__(mangled); \
    void *gloo_##method(void *result, void *group, void *a, void *b, void *c, void *d, void *e) \
    { \
        static struct forward forward = {.symbol = (mangled), .library = TORCH_CPU_LIBRARY}; \
        method_fn *real = forward_required(&forward); \
        __attribute__((cleanup(collective_end))) struct collective call = {.name = "c10d::ProcessGroupGloo::" #method, .flags = (event_flags)}; \
        collective_begin(&call); \
        real(result, group, a, b, c, d, e); \
        call.bytes = call.is_outermost ? bytes_of((sized_by) == 0 ? a : b, SHAPE_##shape) : 0; \
        call.succeeded = true; \
        return result; \
    }
// clang-format on

GLOO_CALLS(WRAPPER)
