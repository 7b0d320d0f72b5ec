/* The conditions are those of PyTorch's sdp_utils.cpp. The memory-efficient kernel takes the most
 * inputs, so a call on the math path has failed one of its conditions. Those that hold for every
 * kernel and release come first. */
#include "base/text.h"
#include "rules/attention/attention.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    INPUT_COUNT,
    ENABLE_GQA = 7, /* the argument */
    ALIGNMENT_BYTES = 16,
};

static const char *const input_names[INPUT_COUNT] = {"query", "key", "value", "mask"};

struct call {
    const Timeline *timeline;
    const struct op *op;
    const struct tensor *inputs[INPUT_COUNT]; /* only the mask may be NULL */
};

typedef struct refusal condition(const struct call *call);

static gboolean is_off(const struct call *call, enum setting_name name)
{
    const struct setting *setting = settings_at(call->timeline, name, call->op->event_index);
    return setting && !setting->is_on;
}

static gboolean is_before_ampere(const struct call *call)
{
    return gpu_is_before(call->timeline->gpu, CAPABILITY_AMPERE);
}

static struct refusal check_switches(const struct call *call)
{
    if (!is_off(call, SETTING_FLASH_ATTENTION) || !is_off(call, SETTING_EFFICIENT_ATTENTION))
        return (struct refusal){0};
    return (struct refusal){"the job has turned the fused kernels off",
                            "leave them on, unless you need second derivatives of attention.",
                            TRUE};
}

static struct refusal check_type(const struct call *call)
{
    enum dtype type = call->inputs[QUERY]->type;
    if (type == DTYPE_FLOAT64)
        return (struct refusal){.reason = "they are float64",
                                .fix = "use float32 or a 16-bit type. That changes the numerics."};
    if (type == DTYPE_BFLOAT16 && is_before_ampere(call))
        return (struct refusal){.reason = "they are bfloat16, which this GPU lacks",
                                .fix =
                                    "use float16, with a GradScaler. That changes the numerics."};
    return (struct refusal){0};
}

static struct refusal check_strides(const struct call *call)
{
    for (guint i = 0; i < INPUT_COUNT; i++) {
        const struct tensor *input = call->inputs[i];
        if (input && input->has_strides && input->dimensions > 0 &&
            input->strides[input->dimensions - 1] != 1)
            return (struct refusal){
                .reason = text_intern("the %s's last dimension is strided", input_names[i]),
                .fix =
                    text_intern("make the %s with a last stride of 1, or call .contiguous() on it.",
                                input_names[i])};
    }
    return (struct refusal){0};
}

static struct refusal check_head_size(const struct call *call)
{
    guint size = dtype_size(call->inputs[QUERY]->type);
    gint64 multiple = size == 4 && is_before_ampere(call) ? 1 : ALIGNMENT_BYTES / size;
    for (guint i = QUERY; i <= VALUE; i++) {
        gint64 head = tensor_size(call->inputs[i], -1);
        if (head % multiple != 0)
            return (struct refusal){
                .reason = text_intern("the head size, %d, is not a multiple of %d", (int)head,
                                      (int)multiple),
                .fix = text_intern("use heads of %" G_GINT64_FORMAT ", or pad them to that with "
                                   "zeros and pass the old scale.",
                                   head + multiple - head % multiple)};
    }
    return (struct refusal){0};
}

static struct refusal check_dimensions(const struct call *call)
{
    for (guint i = QUERY; i <= VALUE; i++)
        if (call->inputs[i]->dimensions != 4)
            return (struct refusal){
                .reason = text_intern("the %s has %u dimensions, and they need 4", input_names[i],
                                      call->inputs[i]->dimensions),
                .fix = "reshape the inputs to (batch, heads, length, head size)."};
    return (struct refusal){0};
}

static struct refusal check_broadcast(const struct call *call)
{
    gboolean has_groups = signature_argument(call->op->signature, ENABLE_GQA)->number != 0;
    for (guint i = KEY; i <= VALUE; i++) {
        if (tensor_size(call->inputs[i], 0) != tensor_size(call->inputs[QUERY], 0))
            return (struct refusal){
                .reason = text_intern("the %s's batch size is not the query's", input_names[i]),
                .fix = "expand() the key and the value to the query's batch size."};
        if (tensor_size(call->inputs[i], 1) != tensor_size(call->inputs[QUERY], 1))
            return (struct refusal){
                .reason = text_intern("the %s has fewer heads than the query%s", input_names[i],
                                      has_groups ? ", which on this PyTorch and GPU only flash "
                                                   "attention takes, in 16 bits and with no mask"
                                                 : ""),
                .fix = "repeat the heads of the key and the value to match the query's."};
    }
    return (struct refusal){0};
}

static struct refusal check_offsets(const struct call *call)
{
    for (guint i = QUERY; i <= VALUE && i < call->op->operand_count; i++)
        if (call->op->operands[i].place.offset * dtype_size(call->inputs[i]->type) %
            ALIGNMENT_BYTES)
            return (struct refusal){
                .reason =
                    text_intern("the %s does not start at a multiple of 16 bytes", input_names[i]),
                .fix = text_intern("call .clone() on the %s.", input_names[i])};
    return (struct refusal){0};
}

static struct refusal check_efficient_switch(const struct call *call)
{
    if (!is_off(call, SETTING_EFFICIENT_ATTENTION))
        return (struct refusal){0};
    return (struct refusal){"the job has turned off the memory-efficient kernel, which takes them",
                            "leave SDPBackend.EFFICIENT_ATTENTION on.", TRUE};
}

struct refusal refusal_of(const Timeline *timeline, const struct op *op)
{
    static condition *const conditions[] = {
        check_switches,   check_type,      check_strides, check_head_size,
        check_dimensions, check_broadcast, check_offsets, check_efficient_switch};
    struct call call = {.timeline = timeline, .op = op};
    for (guint i = 0; op && i < INPUT_COUNT; i++)
        call.inputs[i] = signature_input(op->signature, i);
    gboolean has_inputs = call.inputs[QUERY] && call.inputs[KEY] && call.inputs[VALUE];
    for (gsize i = 0; has_inputs && i < G_N_ELEMENTS(conditions); i++) {
        struct refusal refusal = conditions[i](&call);
        if (refusal.reason)
            return refusal;
    }
    return (struct refusal){
        .fix = "call it once under torch.nn.attention.sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION), "
               "and PyTorch says which condition fails."};
}
