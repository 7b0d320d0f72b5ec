/* Remembers where the process made its first optimizer. PyTorch announces no later one. Hold the
 * GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call from Optimizer.__init__, outside the recorder. It writes nothing, and does not keep the
 * optimizer alive. */
void first_optimizer_note(void);

bool first_optimizer_is(const void *object);

/* The trace's number for the Python frames that made it. Inside the recorder. */
uint32_t first_optimizer_stack(void);
