#include "interpose/torch/tensor_facts.h"

#include "api/torch_symbols.h"
#include "loader/forward.h"

enum {
    INLINE_DIMENSIONS = 5,
    TYPE_BITS = 64,
    LARGEST_OFFSET = 256,
    BLOCK_ALIGNMENT = 512,
};

/* The start of a c10::StorageImpl. */
struct storage {
    const void *virtual_functions;
    uint64_t references;
    uintptr_t data;
};

/* The start of a c10::TensorImpl. */
struct tensor_start {
    const void *virtual_functions;
    uint64_t references;
    const struct storage *storage;
};

/* A c10::TensorImpl, from its sizes on. Strides follow the sizes. */
struct sizes {
    size_t dimensions;
    union {
        const int64_t *elsewhere;
        int64_t here[2 * INLINE_DIMENSIONS];
    };
    int64_t storage_offset;
    int64_t values;
    uint16_t type;
    struct torch_device device;
    bool has_device;
};

static struct forward get_sizes = {.symbol = TORCH_GET_SIZES, .library = TORCH_CPU_LIBRARY};
static struct forward get_type = {.symbol = TORCH_GET_TYPE, .library = TORCH_CPU_LIBRARY};
static struct forward requires_grad = {.symbol = TORCH_REQUIRES_GRAD, .library = TORCH_C10_LIBRARY};
static struct forward is_leaf = {.symbol = TORCH_IS_LEAF, .library = TORCH_CPU_LIBRARY};
static struct forward undefined = {.symbol = TORCH_UNDEFINED_TENSOR, .library = TORCH_C10_LIBRARY};

/* The offset of the sizes in a TensorImpl differs between releases. It is found from the undefined
 * tensor, on which PyTorch's getter is always safe. Returns 0 if the layout is not that of `struct
 * sizes`. */
static size_t find_sizes(void)
{
    const char *tensor = forward_optional(&undefined);
    int32_t (*ask)(const void *, const int64_t **) = forward_optional(&get_sizes);
    const int64_t *first;
    if (!tensor || !ask || !forward_optional(&get_type) || !forward_optional(&requires_grad) ||
        ask(&tensor, &first) != 0)
        return 0;
    size_t offset = (uintptr_t)first - (uintptr_t)tensor - offsetof(struct sizes, here);
    return offset < LARGEST_OFFSET && ((const struct sizes *)(tensor + offset))->dimensions == 1
               ? offset
               : 0;
}

static size_t offset_of_sizes(void)
{
    static _Atomic size_t offset;
    static atomic_bool was_sought;
    if (!was_sought) {
        offset = find_sizes();
        was_sought = true;
    }
    return offset;
}

/* NULL for an undefined tensor, or if the layout is not known. */
static const struct sizes *sizes_of(const void *tensor)
{
    size_t offset = offset_of_sizes();
    return offset && tensor != forward_optional(&undefined)
               ? (const void *)((const char *)tensor + offset)
               : NULL;
}

/* The undefined tensor has no values, no storage and no device. */
bool tensor_views_are_readable(void)
{
    const struct tensor_start *tensor = forward_optional(&undefined);
    int32_t (*ask_type)(const void *, int32_t *) = forward_optional(&get_type);
    int32_t type;
    if (!offset_of_sizes() || ask_type(&tensor, &type) != 0)
        return false;
    const struct sizes *sizes = (const void *)((const char *)tensor + offset_of_sizes());
    return !tensor->storage && sizes->storage_offset == 0 && sizes->values == 0 &&
           sizes->type == type && !sizes->has_device;
}

bool tensor_view_of(const void *tensor, struct tensor_view *view)
{
    const struct sizes *sizes = sizes_of(tensor);
    if (!sizes)
        return false;
    const struct storage *storage = ((const struct tensor_start *)tensor)->storage;
    bool is_inline = sizes->dimensions <= INLINE_DIMENSIONS;
    *view = (struct tensor_view){.type = sizes->type,
                                 .is_on_gpu =
                                     sizes->has_device && sizes->device.type == TORCH_DEVICE_CUDA,
                                 .dimensions = sizes->dimensions,
                                 .sizes = is_inline ? sizes->here : sizes->elsewhere,
                                 .strides = is_inline ? sizes->here + INLINE_DIMENSIONS
                                                      : sizes->elsewhere + sizes->dimensions};
    if (storage && view->is_on_gpu)
        view->place = (struct tensor_place){(uint32_t)(storage->data / BLOCK_ALIGNMENT),
                                            (uint32_t)sizes->storage_offset};
    return true;
}

struct tensor_facts tensor_facts_of(void *const *tensor)
{
    const struct sizes *sizes = sizes_of(*tensor);
    if (!sizes)
        return (struct tensor_facts){0};
    const int64_t *each = sizes->dimensions <= INLINE_DIMENSIONS ? sizes->here : sizes->elsewhere;
    int32_t (*ask_type)(const void *, int32_t *) = forward_optional(&get_type);
    bool (*ask_grad)(const void *) = forward_optional(&requires_grad);
    struct tensor_facts facts = {1, 0, sizes->dimensions == 0, ask_grad(*tensor)};
    int32_t type;
    for (size_t i = 0; i < sizes->dimensions; i++)
        facts.values *= (uint64_t)each[i];
    if (ask_type(tensor, &type) == 0 && (uint32_t)type < TYPE_BITS)
        facts.type_bit = 1ULL << type;
    return facts;
}

bool tensor_is_parameter(void *const *tensor)
{
    bool (*ask_grad)(const void *) = forward_optional(&requires_grad);
    bool (*ask_leaf)(const void *) = forward_optional(&is_leaf);
    return ask_grad && ask_leaf && ask_grad(*tensor) && ask_leaf(tensor);
}
