#include "interpose/torch/ivalues.h"

#include "api/torch_symbols.h"
#include "base/compiler.h"
#include "interpose/torch/tensor_facts.h"
#include "loader/forward.h"

enum {
    TAG_TENSOR = 1,
    TAG_DOUBLE = 3,
    TAG_INT = 5,
    /* Releases have added tags after those, so these are counted back from a list's. */
    TAGS_FROM_BOOL_TO_LIST = 4,
    TAGS_FROM_STRING_TO_LIST = 2,
    FIRST_KNOWN_LIST_TAG = 13,
    LAST_KNOWN_LIST_TAG = 14,
};

/* c10::detail::ListImpl */
struct list {
    const void *virtual_functions;
    uint64_t references;
    const struct ivalue *begin, *end, *capacity;
    const void *element_type;
    const void *type_owner;
};

/* c10::ivalue::ConstantString */
struct string {
    const void *virtual_functions;
    uint64_t references;
    struct cxx_string text;
};

static uint32_t list_tag;

/* PyTorch is shown a list of integers under each tag that a release has used. It looks inside only
 * under the right one. Every other word of the list points to another type, so a PyTorch with
 * another layout answers no, and does not crash. */
bool ivalues_are_readable(void)
{
    static struct forward is_int_list = {.symbol = TORCH_IS_INT_LIST, .library = TORCH_CPU_LIBRARY};
    static struct forward int_type = {.symbol = TORCH_INT_TYPE, .library = TORCH_CPU_LIBRARY};
    static struct forward bool_type = {.symbol = TORCH_BOOL_TYPE, .library = TORCH_CPU_LIBRARY};
    bool (*ask)(const struct ivalue *) = forward_optional(&is_int_list);
    const void *(*integer)(void) = forward_optional(&int_type);
    const void *(*other)(void) = forward_optional(&bool_type);
    if (!ask || !integer || !other || !tensor_views_are_readable())
        return false;
    const void *words[2 * sizeof(struct list) / sizeof(void *)];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = other();
    words[offsetof(struct list, element_type) / sizeof(void *)] = integer();
    for (list_tag = FIRST_KNOWN_LIST_TAG; list_tag <= LAST_KNOWN_LIST_TAG; list_tag++)
        if (ask(&(struct ivalue){.object = words, .tag = list_tag}))
            return true;
    return false;
}

static void add_scalar(struct operator_draft *draft, const struct ivalue *value)
{
    struct tensor_view tensor;
    const struct string *string = value->object;
    if (value->tag == TAG_TENSOR && tensor_view_of(value->object, &tensor))
        draft_add_tensor(draft, &tensor);
    else if (value->tag == TAG_INT)
        draft_add_integer(draft, value->integer);
    else if (value->tag == TAG_DOUBLE)
        draft_add_real(draft, value->real);
    else if (value->tag == list_tag - TAGS_FROM_BOOL_TO_LIST)
        draft_add_integer(draft, value->truth);
    else if (value->tag == list_tag - TAGS_FROM_STRING_TO_LIST)
        draft_add_word(draft, string->text.data, string->text.size);
    else
        draft_add_none(draft);
}

static void add_long_list(struct operator_draft *draft, const struct list *list)
{
    struct tensor_view tensor;
    struct long_list tensors = {0};
    for (const struct ivalue *each = list->begin; each < list->end; each++)
        if (each->tag == TAG_TENSOR && tensor_view_of(each->object, &tensor))
            long_list_add(&tensors, &tensor);
    if (tensors.count > 0)
        draft_add_long_list(draft, &tensors);
    else
        draft_add_none(draft);
}

static void add_list(struct operator_draft *draft, const struct list *list)
{
    bool has_tensors = list->begin < list->end && list->begin->tag == TAG_TENSOR;
    if (list->end - list->begin > (has_tensors ? TRACE_LONGEST_TENSOR_LIST : TRACE_LONGEST_LIST)) {
        add_long_list(draft, list);
        return;
    }
    draft_begin_list(draft);
    for (const struct ivalue *each = list->begin; each < list->end; each++)
        add_scalar(draft, each);
    draft_end_list(draft);
}

void ivalues_add_to(struct operator_draft *draft, const struct ivalue *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i].tag == list_tag)
            add_list(draft, values[i].object);
        else
            add_scalar(draft, &values[i]);
}

unsigned ivalues_allocations(const struct ivalue *values, size_t count)
{
    unsigned allocations = 0;
    for (size_t i = 0; i < count; i++) {
        const struct list *list = values[i].object;
        if (values[i].tag == list_tag)
            allocations += list->begin == list->end ? 1 : 2;
        else
            allocations += values[i].tag == list_tag - TAGS_FROM_STRING_TO_LIST;
    }
    return allocations;
}
