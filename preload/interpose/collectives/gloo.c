/* Expands api/gloo_calls.h. Sizes come from PyTorch's stable C interface, which takes the address
 * of an at::Tensor. */
#include "api/gloo_calls.h"
#include "api/torch_symbols.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "interpose/collectives/collective.h"
#include "interpose/collectives/groups.h"
#include "loader/forward.h"
#include "write/recorder.h"

enum {
    STRIDED = 0 /* c10::Layout::Strided */
};

enum shape {
    SHAPE_NONE,
    SHAPE_TENSOR,
    SHAPE_LIST,
};

/* The result's address, the process group, and then up to five arguments of one word each. */
typedef void *method_fn(void *result, void *group, void *, void *, void *, void *, void *);

/* PyTorch 2.7 has no function for this. The table is by the number of a c10::ScalarType, up to
 * UInt64. Those numbers are part of PyTorch's stable C interface. */
static size_t element_size(int32_t type)
{
    static const uint8_t sizes[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4,
                                    2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1,  1, 2, 4, 8};
    static struct forward function = {.symbol = "aoti_torch_dtype_element_size",
                                      .library = TORCH_CPU_LIBRARY};
    size_t (*get_size)(int32_t) = forward_optional(&function);
    return get_size ? get_size(type) : (size_t)type < LENGTH(sizes) ? sizes[type] : 1;
}

/* PyTorch 2.7 does not tell the layout, but a sparse tensor has no storage of its own. */
static bool is_dense(void *const *tensor)
{
    static struct forward functions[] = {
        {.symbol = "aoti_torch_get_layout", .library = TORCH_CPU_LIBRARY},
        {.symbol = "_ZNK3c1010TensorImpl11has_storageEv", .library = TORCH_C10_LIBRARY},
    };
    int32_t (*get_layout)(const void *, int32_t *) = forward_optional(&functions[0]);
    int32_t layout;
    if (get_layout)
        return get_layout(tensor, &layout) != 0 || layout == STRIDED;
    bool (*has_storage)(const void *) = forward_optional(&functions[1]);
    return !has_storage || has_storage(*tensor);
}

/* The first tensor gives the type, and its address identifies the buffer. A DDP bucket keeps the
 * same tensor from step to step. */
static void add_tensor(struct event_record *event, void *const *tensor)
{
    static struct forward functions[] = {
        {.symbol = TORCH_GET_NUMEL, .library = TORCH_CPU_LIBRARY},
        {.symbol = TORCH_GET_TYPE, .library = TORCH_CPU_LIBRARY},
    };
    int32_t (*get_elements)(const void *, int64_t *) = forward_optional(&functions[0]);
    int32_t (*get_type)(const void *, int32_t *) = forward_optional(&functions[1]);
    int64_t elements;
    int32_t type;
    /* What a sparse tensor holds cannot be read here, and its dense size would mislead. */
    if (!is_dense(tensor))
        return;
    if (!get_elements || !get_type || get_elements(tensor, &elements) != 0 || elements <= 0 ||
        get_type(tensor, &type) != 0)
        return;
    event->amount += (uint64_t)elements * element_size(type);
    if (!event->address) {
        event->address = (uintptr_t)*tensor;
        event->collective.type = (uint8_t)type;
    }
}

/* A send's second argument is its peer. */
static struct event_record describe(enum collective_operation operation, void *sized,
                                    enum shape shape, void *second)
{
    struct event_record event = {.collective.operation = (uint8_t)operation};
    const struct tensor_list *list = sized;
    if (!collective_is_outermost())
        return event;
    if (shape == SHAPE_TENSOR)
        add_tensor(&event, sized);
    for (size_t i = 0; shape == SHAPE_LIST && list->begin + i != list->end; i++)
        add_tensor(&event, list->begin + i);
    if (operation == COLLECTIVE_SEND)
        event.peer = (uint32_t)(uintptr_t)second;
    return event;
}

// clang-format off
#define WRAPPER(method, mangled, sized_by, shape, operation) \
    EXPORT method_fn gloo_##method __asm__(mangled); \
    void *gloo_##method(void *result, void *group, void *a, void *b, void *c, void *d, void *e) \
    { \
        static struct forward forward = {.symbol = (mangled), .library = TORCH_CPU_LIBRARY}; \
        method_fn *real = forward_required(&forward); \
        __attribute__((cleanup(collective_end))) struct collective call = { \
            "c10d::ProcessGroupGloo::" #method, group, .runs_on_host = true, \
            .event = describe(COLLECTIVE_##operation, (sized_by) == 0 ? a : b, SHAPE_##shape, b)}; \
        collective_begin(&call); \
        real(result, group, a, b, c, d, e); \
        call.succeeded = true; \
        return result; \
    }
// clang-format on

GLOO_CALLS(WRAPPER)

/* A c10::intrusive_ptr is one pointer, and is passed by its address. */
typedef void store_constructor_fn(void *store, const struct cxx_string *prefix, void **inner);
typedef void group_constructor_fn(void *group, void **store, int rank, int size, void *options);

EXPORT store_constructor_fn make_prefix_store __asm__(PREFIX_STORE_CONSTRUCTOR);
EXPORT group_constructor_fn make_gloo_group __asm__(GLOO_CONSTRUCTOR);

/* The constructor moves from its arguments, so they are read first. */
void make_prefix_store(void *store, const struct cxx_string *prefix, void **inner)
{
    static struct forward forward = {.symbol = PREFIX_STORE_CONSTRUCTOR,
                                     .library = TORCH_CPU_LIBRARY};
    if (recorder_enter()) {
        groups_add_store(store, *inner, hash_bytes(0, prefix->data, prefix->size));
        recorder_leave();
    }
    ((store_constructor_fn *)forward_required(&forward))(store, prefix, inner);
}

void make_gloo_group(void *group, void **store, int rank, int size, void *options)
{
    static struct forward forward = {.symbol = GLOO_CONSTRUCTOR, .library = TORCH_CPU_LIBRARY};
    ((group_constructor_fn *)forward_required(&forward))(group, store, rank, size, options);
    if (recorder_enter()) {
        groups_add_on_store(group, *store, rank, size);
        recorder_leave();
    }
}
