/* Calls that PyTorch makes only because of a setting. */
#pragma once

#include "classify/origin.h"

/* The setting that makes the calls of this stack, or 0. Only the stack is looked at: a wait with a
 * timeout has the same one as a wait for TORCH_NCCL_BLOCKING_WAIT. */
enum setting_name side_effect_of(const struct origin *origin);
