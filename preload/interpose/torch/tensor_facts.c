#include "interpose/torch/tensor_facts.h"

#include "api/torch_symbols.h"
#include "loader/forward.h"

enum {
    INLINE_DIMENSIONS = 5,
    TYPE_BITS = 64,
    LARGEST_OFFSET = 256,
};

/* The start of a c10::impl::SizesAndStrides. */
struct sizes {
    size_t dimensions;
    union {
        const int64_t *elsewhere;
        int64_t here[INLINE_DIMENSIONS];
    };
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

struct tensor_facts tensor_facts_of(void *const *tensor)
{
    static _Atomic size_t offset;
    static atomic_bool was_sought;
    if (!was_sought) {
        offset = find_sizes();
        was_sought = true;
    }
    if (!offset || *tensor == forward_optional(&undefined))
        return (struct tensor_facts){0};
    const struct sizes *sizes = (const void *)((const char *)*tensor + offset);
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
