/* What the job is: its parameters, its input and its precision. Any thread, inside the recorder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tensor_facts {
    uint64_t values;
    uint64_t type_bit; /* as in a job record */
    bool is_scalar;
    bool requires_grad;
};

/* Outside the recorder too. Past a pass's input, only examined steps look at saved tensors. */
bool job_wants_saved_tensor(void);

/* Autograd keeps a tensor for the backward pass. `is_output` is of the operator that saves it. */
void job_tensor_saved(struct tensor_facts tensor, bool is_output);

void job_gradient_accumulated(struct tensor_facts gradient);

/* Call it before an outermost pass's end is marked. */
void job_end_pass(void);

void job_reset_after_fork(void);
