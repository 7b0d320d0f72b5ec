/* A profile does not say where tensors are. Eager code mostly reads a result soon after it is made,
 * so a tensor is taken to come from the latest call whose result has its size and is still unread.
 * A second reader of a result gets no producer. */
#include "model/timeline_parts.h"

enum {
    RECENT_CALLS = 8
};

struct result {
    struct op *op; /* NULL once it is read */
    double values;
};

/* The values that remain when a reduction has taken the dimensions in its list. */
static double reduced_values(const struct tensor *input, const struct argument *dimensions)
{
    if (dimensions->kind == ARGUMENT_NUMBER)
        return input->values /
               (double)MAX(tensor_size(input, (int)CLAMP(dimensions->number, -99, 99)), 1);
    double values = dimensions->length > 0 ? input->values : 1;
    for (guint i = 0; dimensions->kind == ARGUMENT_NUMBERS && i < dimensions->length; i++)
        values /= (double)MAX(tensor_size(input, (int)dimensions->numbers[i]), 1);
    return values;
}

/* A call of no other known form is taken to be element-wise. */
static double result_values(const struct op *op)
{
    const struct signature *signature = op->signature;
    const struct tensor *input = signature_input(signature, 0);
    if (signature->kind == OP_PRODUCT)
        return signature->product.batch * signature->product.m * signature->product.n;
    if (input && op_is(op, "mean sum var std amax max"))
        return reduced_values(input, signature_argument(signature, 1));
    if (input && op_is(op, "norm linalg_vector_norm"))
        return reduced_values(input, signature_argument(signature, 2));
    double values = 0;
    for (guint i = 0; i < signature->first_result; i++)
        values = MAX(values, signature_tensor(signature, i)->values);
    return values;
}

/* Arguments are computed from left to right, so the last one has the latest result. */
static void take_results(struct op *op, struct result *recent, guint count)
{
    for (guint i = op->operand_count; i-- > 0;) {
        const struct tensor *tensor = signature_tensor(op->signature, i);
        for (guint age = 1;
             tensor->is_read && tensor->values > 1 && age <= MIN(count, RECENT_CALLS); age++) {
            struct result *result = &recent[(count - age) % RECENT_CALLS];
            if (!result->op || result->values != tensor->values ||
                result->op->event->record.thread != op->event->record.thread)
                continue;
            op->operands[i].producer = g_steal_pointer(&result->op);
            break;
        }
    }
}

void operators_guess_flow(struct operators *operators)
{
    struct result recent[RECENT_CALLS];
    guint count = 0;
    for (guint i = 0; i < operators->all->len; i++) {
        struct op *op = operators->all->pdata[i];
        if (!op->does_work || op->phase > 0)
            continue;
        take_results(op, recent, count);
        recent[count++ % RECENT_CALLS] = (struct result){op, result_values(op)};
    }
}
