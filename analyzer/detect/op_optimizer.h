/* Which optimizer a call belongs to, and where the job made it. */
#pragma once

#include "detect/op_finding.h"

/* Both per-tensor-launches and unfused-chain have it, so that one can be left by a fix of the
 * other. */
#define SUBJECT_OPTIMIZER "optimizer"

/* Whether it is inside the `step` of any torch.optim.Optimizer. */
gboolean op_is_in_update(const struct op *op);

/* Whether it is the code of one of PyTorch's own. `names` are classes, separated by spaces. */
gboolean op_is_in_optimizer(const struct op *op, const char *names);

/* The origin of such a call, placed at the line that made the optimizer if that is known. */
const struct origin *op_optimizer_origin(const struct rank *rank, const struct op *op);
