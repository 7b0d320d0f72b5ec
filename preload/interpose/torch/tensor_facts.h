/* Reads an at::Tensor, given its address. Any thread, inside the recorder.
 *
 * PyTorch's own getters run Python for some subclasses, and fail aloud on the symbolic sizes that
 * torch.compile traces with. Nothing here does either. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tensor_facts {
    uint64_t values;
    uint64_t type_bit; /* as in a job record */
    bool is_scalar;
    bool requires_grad;
};

/* All zeros for an undefined tensor, and with a PyTorch that lacks what this needs. */
struct tensor_facts tensor_facts_of(void *const *tensor);
