/* Captures and graphs. */
#include "nulldev/core/operations.h"

bool null_is_capturing(void)
{
    return false;
}

void null_graph_will_write(const void *start, size_t size)
{
    (void)start, (void)size;
}
