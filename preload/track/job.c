#include "track/job.h"

#include <stdatomic.h>
#include <string.h>

#include "track/events/events.h"
#include "track/events/progress.h"
#include "write/recorder.h"

#define ID_TYPES (1ULL << 3 | 1ULL << 4) /* c10::ScalarType's Int and Long */

static _Atomic uint64_t parameters, input_values, saved_types, gradient_types;
static atomic_bool is_past_input, input_is_ids;
static struct job_record written; /* only the one thread that ends the last open pass writes */

static void add_type(_Atomic uint64_t *types, uint64_t bit)
{
    if (bit & ~atomic_load_explicit(types, memory_order_relaxed))
        *types |= bit;
}

/* The input is the largest tensor that is saved before the first one that needs a gradient, which
 * is a weight or an activation. Integer tensors are preferred, so that token ids win over a
 * recurrent layer's initial state. */
static void consider_as_input(struct tensor_facts tensor)
{
    bool is_ids = tensor.type_bit & ID_TYPES;
    bool is_better = is_ids != input_is_ids ? is_ids : tensor.values > input_values;
    if (tensor.requires_grad) {
        is_past_input = input_values > 0;
    } else if (is_better) {
        input_values = tensor.values;
        input_is_ids = is_ids;
    }
}

bool job_wants_saved_tensor(void)
{
    return !atomic_load_explicit(&is_past_input, memory_order_relaxed) || events_step_is_examined();
}

void job_tensor_saved(struct tensor_facts tensor, bool is_output)
{
    if (tensor.is_scalar)
        return;
    if (!is_past_input && !is_output && progress_phase() == 0)
        consider_as_input(tensor);
    /* A small tensor on the side says nothing of the model's precision. */
    if (tensor.values >= input_values)
        add_type(&saved_types, tensor.type_bit);
}

void job_gradient_accumulated(struct tensor_facts gradient)
{
    atomic_fetch_add_explicit(&parameters, gradient.values, memory_order_relaxed);
    add_type(&gradient_types, gradient.type_bit);
}

void job_end_pass(void)
{
    struct job_record job = {atomic_exchange(&parameters, 0), atomic_exchange(&input_values, 0),
                             atomic_exchange(&saved_types, 0), atomic_exchange(&gradient_types, 0)};
    is_past_input = input_is_ids = false;
    if (!events_step_is_examined())
        job.saved_types = written.saved_types;
    if (memcmp(&job, &written, sizeof job) != 0)
        recorder_write(RECORD_JOB, &job, sizeof job);
    written = job;
}

void job_reset_after_fork(void)
{
    parameters = input_values = saved_types = gradient_types = 0;
    is_past_input = input_is_ids = false;
    written = (struct job_record){0};
}
