#include "nulldev/core/operations.h"

#include "nulldev/core/device.h"

/* Initial-exec, because the first use of dynamic thread storage allocates. */
static _Thread_local struct null_operation *current __attribute__((tls_model("initial-exec")));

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

void null_discount_host_allocs(unsigned count)
{
    if (stalltrace_null_status.discount_host_allocs)
        stalltrace_null_status.discount_host_allocs(count);
}
