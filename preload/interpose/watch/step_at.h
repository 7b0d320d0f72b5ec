/* --step-at NAME: a step ends when a Python function or an NVTX range of that name does. */
#pragma once

#include <stdbool.h>

#include "python/python_name.h"

/* Call before main. */
void step_at_watch_nvtx(void);

/* A Python function returns or yields, on any thread. Returns whether it is the one wanted. */
bool step_at_python_return(const struct python_name *wanted, const char *code);
