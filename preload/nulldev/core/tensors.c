/* Follows the CUDA tensors that PyTorch hands out. No kernel overwrites a reused block here, and
 * its stale bytes could change what the job does: a false overflow, say, would skip every update.
 * So a new tensor is zeroed, unless an operation in progress is about to fill it. */
#include <pthread.h>

#include "api/torch_symbols.h"
#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/range_map.h"

torch_report_memory_fn report_memory __asm__(TORCH_REPORT_MEMORY);

/* No guard against fork: a child cannot use CUDA once its parent has. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_map tensors;

static void note_tensor(void *start, size_t size, const char *mark)
{
    if (!null_tracks_values())
        return;
    null_mark(start, size, mark);
    pthread_mutex_lock(&lock);
    range_map_set(&tensors, range_of(start, size, mark ? "tensor" : NULL));
    pthread_mutex_unlock(&lock);
}

void null_tensor_allocated(void *start, size_t size, bool is_zeroed)
{
    bool is_pending = null_current_operation() != NULL;
    if (!is_zeroed && !is_pending)
        null_fill(start, 0, size);
    note_tensor(start, size, is_pending ? null_pending : null_unwritten);
    null_pause_before_python_exits();
}

void null_tensor_freed(void *start, size_t size)
{
    note_tensor(start, size, NULL);
}

struct null_block null_next_tensor(const void *address)
{
    pthread_mutex_lock(&lock);
    struct range tensor = range_map_first(&tensors, (uintptr_t)address, UINTPTR_MAX);
    pthread_mutex_unlock(&lock);
    return (struct null_block){.start = (char *)tensor.start,
                               .size = tensor.end - tensor.start,
                               .kind = tensor.label ? NULL_MEMORY_DEVICE : NULL_MEMORY_NONE};
}

size_t null_bytes_from(const void *address)
{
    struct null_block block = null_find_block(address);
    if (!null_block_is_on_device(block))
        return 0;
    uintptr_t start = (uintptr_t)address;
    pthread_mutex_lock(&lock);
    struct range tensor = range_map_first(&tensors, start, UINTPTR_MAX);
    pthread_mutex_unlock(&lock);
    if (tensor.start == start)
        return tensor.end - start;
    uintptr_t end = (uintptr_t)block.start + block.size;
    return (tensor.start < end ? tensor.start : end) - start;
}

void report_memory(void *block, int64_t size, uint64_t allocated, uint64_t reserved,
                   struct torch_device device)
{
    static torch_report_memory_fn *_Atomic original;
    if (!original)
        original = null_find_original(TORCH_C10_LIBRARY, TORCH_REPORT_MEMORY);
    if (device.type == TORCH_DEVICE_CUDA && size > 0)
        null_tensor_allocated(block, (size_t)size, false);
    else if (device.type == TORCH_DEVICE_CUDA)
        null_tensor_freed(block, (size_t)-size);
    if (original)
        original(block, size, allocated, reserved, device);
}
