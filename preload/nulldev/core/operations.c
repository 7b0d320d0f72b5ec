#include "nulldev/core/operations.h"

#include "nulldev/core/device.h"

static THREAD_LOCAL struct null_operation *current;

void null_operation_enter(struct null_operation *operation)
{
    operation->outer = current;
    current = operation;
}

void null_operation_leave(void)
{
    current = current->outer;
}

struct null_operation *null_current_operation(void)
{
    return current;
}

bool null_drops_writes(void)
{
    return current && current->drops_writes;
}

void null_discount_host_allocs(unsigned count)
{
    if (stalltrace_null_status.discount_host_allocs)
        stalltrace_null_status.discount_host_allocs(count);
}
