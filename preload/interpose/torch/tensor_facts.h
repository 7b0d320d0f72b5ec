/* Reads an at::Tensor, given its address. Any thread, inside the recorder.
 *
 * Sizes are read straight from memory. PyTorch's getters run Python for some subclasses, and log an
 * error for the symbolic sizes that torch.compile traces with. */
#pragma once

#include "track/job.h"
#include "track/operators/draft.h"

/* All zeros for an undefined tensor, and with a PyTorch that lacks what this needs. */
struct tensor_facts tensor_facts_of(void *const *tensor);

/* Whether this PyTorch lays a tensor out as tensor_view_of expects. Ask before calling that. */
bool tensor_views_are_readable(void);

/* `tensor` is the TensorImpl itself, which the view points into. False if it is undefined. */
bool tensor_view_of(const void *tensor, struct tensor_view *view);

/* Whether it needs a gradient, and was not computed from anything that does. */
bool tensor_is_parameter(void *const *tensor);
