/* A torch function mode, a dispatch mode or a tensor subclass puts a handler between the job's line
 * and its operation. The handler mostly passes the operation on, but may do others of its own. */
#pragma once

#include "classify/origin.h"

/* __torch_function__ or __torch_dispatch__. */
gboolean override_is_handler(const struct frame *frame);

/* The part of the stack outside the handlers that only pass its operation on. */
const struct stack *overrides_skip(Classifier *classifier, const struct stack *stack);
