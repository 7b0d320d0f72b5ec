/* Finds the user's function behind a hook's wrappers, such as partials and decorators. Hold the
 * GIL. None of the job's code runs, and no exception is left set. */
#pragma once

#include "format/trace_format.h"

struct python_hook {
    const char *code;      /* NULL if no Python function is behind it */
    const char *type_name; /* only in that case */
    enum hook_kind kind;
};

/* `kind` is how autograd calls it. The result lasts as long as `callable`. */
struct python_hook python_hook_identify(void *callable, enum hook_kind kind);
