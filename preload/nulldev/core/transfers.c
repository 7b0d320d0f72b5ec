#include "nulldev/core/transfers.h"

#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"

static _Thread_local const char *last_read;

static bool drops_writes(void)
{
    const struct null_operation *operation = null_current_operation();
    return operation && operation->drops_writes;
}

/* An operation is downloading what its own kernels should have written. That is usually the length
 * of its result, so the length that the CPU found is given. The read is reported only if the
 * operation itself is not computed. */
static void read_pending(void *to, size_t size)
{
    const struct null_operation *operation = null_current_operation();
    memset(to, 0, size);
    while (operation && operation->outer && operation->count < 0)
        operation = operation->outer;
    if (operation && operation->count >= 0 && size <= sizeof operation->count)
        memcpy(to, &operation->count, size);
    last_read = operation ? operation->cause : null_pending;
}

void null_copy(void *to, const void *from, size_t size)
{
    if (!null_tracks_values()) {
        memmove(to, from, size);
    } else if (!null_block_is_on_device(null_find_block(to))) {
        const char *cause = null_cause_of(from, size);
        if (cause == null_pending)
            read_pending(to, size);
        else
            memmove(to, from, size);
        if (cause && cause != null_pending)
            last_read = cause;
    } else if (!drops_writes()) {
        memmove(to, from, size);
        null_copy_marks(to, from, size);
    }
}

/* Inside an operation, a memset prepares for a kernel: the memory stays pending. */
void null_set(void *start, int value, size_t size)
{
    if (drops_writes())
        return;
    null_fill(start, value, size);
    if (!null_current_operation())
        null_mark(start, size, NULL);
}

void null_note_read(const char *cause)
{
    last_read = cause;
}

const char *null_cause_of_last_read(void)
{
    const char *cause = last_read;
    last_read = NULL;
    return cause;
}
