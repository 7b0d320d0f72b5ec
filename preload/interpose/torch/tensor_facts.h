/* Reads an at::Tensor, given its address. Any thread, inside the recorder.
 *
 * Sizes are read straight from memory. PyTorch's getters run Python for some subclasses, and log an
 * error for the symbolic sizes that torch.compile traces with. */
#pragma once

#include "track/job.h"

/* All zeros for an undefined tensor, and with a PyTorch that lacks what this needs. */
struct tensor_facts tensor_facts_of(void *const *tensor);

/* Whether it needs a gradient, and was not computed from anything that does. */
bool tensor_is_parameter(void *const *tensor);
