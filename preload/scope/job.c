#include "scope/job.h"

#include <stdatomic.h>
#include <string.h>

#include "core/recorder.h"
#include "scope/steps.h"

static _Atomic uint64_t parameters, input_values, saved_types, gradient_types;
static atomic_bool is_past_input;
static struct job_record written; /* only the one thread that ends the last open pass writes */

static void add_type(_Atomic uint64_t *types, uint64_t bit)
{
    if (bit & ~atomic_load_explicit(types, memory_order_relaxed))
        *types |= bit;
}

/* A model's first operators save their input, which needs no gradient: the batch, and perhaps its
 * positions. The next tensor that needs one is a weight or an activation. */
void job_tensor_saved(struct tensor_facts tensor, bool is_output)
{
    if (tensor.is_scalar)
        return;
    add_type(&saved_types, tensor.type_bit);
    if (is_past_input || is_output || steps_phase() > 0)
        return;
    if (tensor.requires_grad)
        is_past_input = input_values > 0;
    else if (tensor.values > input_values)
        input_values = tensor.values;
}

void job_gradient_accumulated(struct tensor_facts gradient)
{
    atomic_fetch_add_explicit(&parameters, gradient.values, memory_order_relaxed);
    add_type(&gradient_types, gradient.type_bit);
}

void job_end_pass(void)
{
    const struct job_record job = {
        atomic_exchange(&parameters, 0), atomic_exchange(&input_values, 0),
        atomic_exchange(&saved_types, 0), atomic_exchange(&gradient_types, 0)};
    is_past_input = false;
    if (memcmp(&job, &written, sizeof job) != 0)
        recorder_write(RECORD_JOB, &job, sizeof job);
    written = job;
}

void job_reset_after_fork(void)
{
    parameters = input_values = saved_types = gradient_types = 0;
    is_past_input = false;
    written = (struct job_record){0};
}
