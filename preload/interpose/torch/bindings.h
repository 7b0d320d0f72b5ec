/* Watches those of PyTorch's Python functions that call nothing which can be interposed. */
#pragma once

#include "python/python_api.h"

/* Inside the recorder, for a table that `import torch` is about to copy. If the table has a
 * function with the name and flags of `replacement`, puts that one in `*original` and replaces it.
 * Does nothing if `*original` is set. */
void bindings_replace(struct python_method *methods, struct python_method replacement,
                      void **original);
