/* A torch function mode, a dispatch mode or a tensor subclass puts a handler between the user's
 * line and its operation. The handler usually just forwards the operation, but may also run
 * operations of its own. */
#pragma once

#include "classify/origin.h"

/* __torch_function__ or __torch_dispatch__. */
gboolean override_is_handler(const struct frame *frame);

/* The stack without its innermost handlers, as long as those only forward the operation. */
const struct stack *overrides_skip(Classifier *classifier, const struct stack *stack);
