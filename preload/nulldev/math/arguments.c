#include "nulldev/math/arguments.h"

#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/transfers.h"

enum {
    /* Not zero, or the caller would skip an allocation that it makes on a GPU. */
    WORKSPACE_SIZE = 128
};

bool results_are_unused(void)
{
    return !null_tracks_values() || null_current_operation();
}

/* How much of its tensor the call writes is not worked out, so the mark runs to the end. */
bool argument_out(const char *call, void *device)
{
    if (results_are_unused() || !device)
        return true;
    size_t size = null_bytes_from(device);
    null_queue_mark(device, size, null_cause("%s, called outside PyTorch's own operations", call));
    return size > 0;
}

/* The count is an int, so the upper half of its register is undefined. */
bool argument_outs(const char *call, void *array, void *count)
{
    void *const *pointers = array;
    int length = results_are_unused() || !array ? 0 : (int)(intptr_t)count;
    for (int i = 0; i < length; i++)
        if (null_cause_of(&pointers[i], sizeof *pointers) || !argument_out(call, pointers[i]))
            return false;
    return true;
}

bool argument_operand(const char *call, void *operand)
{
    return argument_out(call, ((struct operand *)operand)->values);
}

bool argument_result(const char *call, void *host_or_device, size_t size)
{
    if (null_bytes_from(host_or_device) > 0)
        return argument_out(call, host_or_device);
    memset(host_or_device, 0, size);
    return results_are_unused();
}

bool argument_handle(const char *call, void *created)
{
    *(void **)created = null_new_handle();
    return true;
}

/* An `info` argument on the host only says whether the arguments were valid, so it is set to 0. */
bool argument_info(const char *call, void *host)
{
    *(int *)host = 0;
    return true;
}

bool argument_int_size(const char *call, void *workspace_size)
{
    *(int *)workspace_size = WORKSPACE_SIZE;
    return true;
}

bool argument_size(const char *call, void *workspace_size)
{
    *(size_t *)workspace_size = WORKSPACE_SIZE;
    return true;
}

bool argument_null(const char *call, void *unsupported)
{
    return !unsupported;
}
