/* Reads an at::Tensor, given its address. Any thread, inside the recorder.
 *
 * PyTorch's own getters run Python for some subclasses, and fail aloud on the symbolic sizes that
 * torch.compile traces with. Nothing here does either. */
#pragma once

#include "track/job.h"

/* All zeros for an undefined tensor, and with a PyTorch that lacks what this needs. */
struct tensor_facts tensor_facts_of(void *const *tensor);
