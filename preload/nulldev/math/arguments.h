/* What a math library's call does with each of its arguments. The exports files name these.
 *
 * Nothing is computed. Inside a PyTorch operation, the hook supplies the values. A call made from
 * anywhere else marks what it would have written, and is refused if that is on the host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nulldev/core/library.h"

/* A cuSPARSE vector or matrix. */
struct operand {
    void *values;
    int64_t rows, columns, nonzeros;
};

/* Whether nothing will read this call's results, because the hook replaces them or values are
 * zeros. */
HIDDEN bool results_are_unused(void);

/* Each returns false to have the call refused. */
HIDDEN bool argument_out(const char *call, void *device);
HIDDEN bool argument_outs(const char *call, void *array, void *count);
HIDDEN bool argument_operand(const char *call, void *operand);
HIDDEN bool argument_result(const char *call, void *host_or_device, size_t size);
HIDDEN bool argument_handle(const char *call, void *created);
HIDDEN bool argument_info(const char *call, void *host);
HIDDEN bool argument_int_size(const char *call, void *workspace_size);
HIDDEN bool argument_size(const char *call, void *workspace_size);
HIDDEN bool argument_null(const char *call, void *unsupported);
