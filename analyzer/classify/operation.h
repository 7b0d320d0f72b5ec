#pragma once

#include "classify/origin.h"

/* Fills in the operation, ATen operation and call of an origin whose location is known. */
void operation_identify(Classifier *classifier, struct origin *origin);

/* What the user wrote, if the native function is one of PyTorch's Python bindings; else NULL. */
const char *operation_of_binding(const char *function);
