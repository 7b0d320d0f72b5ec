/* Traces each call's data back to a tensor that no forward call of the step made. */
#include "detect/op_optimizer.h"
#include "rules/tensor_loops/tensor_loops.h"
#include "tables/compiled_code.h"

struct tracer {
    const struct rank *rank;
    GHashTable *by_op;   /* struct tensor_call */
    GHashTable *weights; /* the storages that the step's model has read, and did not make */
};

static gboolean is_plumbing(const struct rank *rank, const struct op *op)
{
    const struct origin *origin = op->event->origin;
    guint category = origin->category;
    return op->phase > 0 || origin->in_sharding || category == CATEGORY_BACKWARD ||
           category == CATEGORY_PARAMETER || category == CATEGORY_DATA ||
           category == CATEGORY_CHECKPOINT ||
           frame_is_in_pytorch(origin->location, "distributed/") ||
           (frame_is_in_pytorch(origin->location, "nn/") && category != CATEGORY_CLIP) ||
           op_is_compiled(rank, op);
}

/* A product or an upload does, unless its result is one number. */
static gboolean makes_activation(const struct op *op)
{
    return (op->signature->kind != OP_OTHER || op->event->record.kind == EVENT_COPY_H2D) &&
           op->signature->bytes_written > sizeof(double);
}

/* A foreach or fused call is about one tensor only if its lists are that short. */
static gboolean has_several_tensors(const struct signature *signature)
{
    const struct argument *list = signature_argument(signature, 0);
    return list->kind == ARGUMENT_TENSORS &&
           (list->length > 1 || signature_tensor(signature, list->first_tensor)->count > 1);
}

/* Gradients may be views of one bucket. Views of any other tensor, such as a batch's rows, are one
 * tensor. */
static guint64 key_of(struct tensor_place place, gboolean is_gradient)
{
    return (guint64)place.storage << 32 | (is_gradient ? place.offset : 0);
}

static void use_lasting(const struct tracer *tracer, struct tensor_call *call, guint index,
                        gboolean is_gradient)
{
    const struct tensor *tensor = signature_tensor(call->op->signature, index);
    struct tensor_place place = call->op->operands[index].place;
    if (tensor->is_read && is_gradient)
        call->uses |= USE_READS_GRADIENT;
    if (!tensor->is_written && !is_gradient)
        call->uses |= USE_READS_OTHER;
    if (!call->tensor && tensor->is_read)
        call->tensor = key_of(place, is_gradient);
    if (!tensor->is_written)
        return;
    call->is_in_place = TRUE;
    call->is_gradient = is_gradient;
    if (is_gradient)
        call->uses |= USE_WRITES_GRADIENT;
    else if (g_hash_table_contains(tracer->weights, GUINT_TO_POINTER(place.storage)))
        call->uses |= USE_WRITES_WEIGHT;
}

static gboolean is_about_parameters(const struct op *op)
{
    return op_is_in_update(op) || op->event->origin->category == CATEGORY_CLIP;
}

/* A framework's backward() may reduce the gradients after autograd's pass, and copy them back. */
static gboolean makes_gradient(const struct op *op)
{
    return op->phase > 0 || op->event->origin->category == CATEGORY_BACKWARD;
}

/* A layer spreads its weight over a batch, so a call whose tensors differ in size is the model's.
 */
static void trace_operands(const struct tracer *tracer, struct tensor_call *call)
{
    const struct op *op = call->op;
    double values = 0;
    for (guint i = 0; i < MIN(op->operand_count, op->signature->first_result); i++) {
        const struct tensor *tensor = signature_tensor(op->signature, i);
        if (tensor->is_on_host || tensor->values <= 1 || !(tensor->is_read || tensor->is_written))
            continue;
        call->ends_loops |= values > 0 && tensor->values != values && !is_about_parameters(op);
        values = tensor->values;
        call->bytes = MAX(call->bytes, tensor_bytes(tensor));
        const struct tensor_call *maker =
            g_hash_table_lookup(tracer->by_op, op->operands[i].producer);
        if (maker && makes_gradient(maker->op))
            use_lasting(tracer, call, i, TRUE);
        else if (maker && maker->ends_loops)
            call->ends_loops = TRUE;
        else if (maker && !maker->is_in_place)
            call->tensor = call->tensor ? call->tensor : maker->tensor;
        else if (tensor->is_read)
            use_lasting(tracer, call, i, maker && maker->is_gradient);
    }
}

static void trace_scalar(const struct tracer *tracer, struct tensor_call *call)
{
    const struct op *op = call->op;
    for (guint i = 0; i < MIN(op->operand_count, op->signature->first_result) && !call->scalar;
         i++) {
        const struct tensor *tensor = signature_tensor(op->signature, i);
        if (tensor->is_on_host || !tensor->is_read)
            continue;
        const struct tensor_call *maker =
            g_hash_table_lookup(tracer->by_op, op->operands[i].producer);
        call->scalar = maker ? maker->scalar : key_of(op->operands[i].place, FALSE);
    }
}

static void note_weights(struct tracer *tracer, const struct op *op)
{
    for (guint i = 0; i < op->operand_count; i++)
        if (signature_tensor(op->signature, i)->is_read && !op->operands[i].producer)
            g_hash_table_add(tracer->weights, GUINT_TO_POINTER(op->operands[i].place.storage));
}

/* In a profile, only what is around a call says that its tensors are parameters. */
static void trace_call(struct tracer *tracer, struct tensor_call *call)
{
    const struct op *op = call->op;
    call->ends_loops = is_plumbing(tracer->rank, op) || makes_activation(op);
    if (op_has_places(op)) {
        trace_operands(tracer, call);
        if (call->bytes == 0)
            trace_scalar(tracer, call);
    } else {
        call->ends_loops |= !is_about_parameters(op);
        call->tensor = op->signature->bytes_read > 0 ? op->event_index + 1 : 0;
        call->bytes = op->signature->bytes_read;
    }
    if (has_several_tensors(op->signature))
        call->tensor = 0;
    if (op->event->origin->category == CATEGORY_FORWARD)
        note_weights(tracer, op);
}

struct tensor_call *tensor_calls_new(const struct rank *rank)
{
    const GPtrArray *ops = rank->workload.ops;
    struct tensor_call *calls = g_new0(struct tensor_call, ops->len);
    g_autoptr(GHashTable) by_op = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) weights = g_hash_table_new(NULL, NULL);
    struct tracer tracer = {rank, by_op, weights};
    for (guint i = 0; i < ops->len; i++) {
        calls[i].op = ops->pdata[i];
        if (i > 0 && calls[i].op->event->step != calls[i - 1].op->event->step)
            g_hash_table_remove_all(weights);
        trace_call(&tracer, &calls[i]);
        g_hash_table_insert(by_op, (void *)calls[i].op, &calls[i]);
    }
    return calls;
}
