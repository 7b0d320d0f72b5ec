/* What the job is: its parameters, its input and its precision. Any thread, inside the recorder.
 *
 * The input and the precision come from the tensors that autograd saves. That one hook point sees
 * every model, compiled or not, and never sees an evaluation. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tensor_facts {
    uint64_t values;
    uint64_t type_bit; /* as in a job record */
    bool is_scalar;
    bool requires_grad;
};

/* This may be called outside the recorder. Once a pass's input is known, only examined steps look
 * at saved tensors. */
bool job_wants_saved_tensor(void);

/* Autograd keeps a tensor for the backward pass. `is_output` is of the operator that saves it. */
void job_tensor_saved(struct tensor_facts tensor, bool is_output);

void job_gradient_accumulated(struct tensor_facts gradient);

/* Writes the job record if it has changed. In the trace, that precedes the end of its backward
 * pass. */
void job_end_pass(void);

void job_reset_after_fork(void);
