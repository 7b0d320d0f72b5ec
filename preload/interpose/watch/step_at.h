/* --step-at NAME: a step ends when a Python function or an NVTX range of that name does. */
#pragma once

#include <stdbool.h>

#include "python/python_layout.h"

/* Call before main. */
void step_at_watch_nvtx(void);

/* Call before the first step_at_python_return. */
void step_at_watch_python(const struct python_layout *layout);

/* A Python function returns or yields, on any thread. Returns whether it is the one named. */
bool step_at_python_return(const char *code);
