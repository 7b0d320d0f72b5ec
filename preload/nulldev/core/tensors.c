/* Follows the CUDA tensors that PyTorch hands out. No kernel overwrites a reused block here, and
 * its stale bytes could change what the job does: a false overflow, say, would skip every update.
 * So a new tensor is zeroed, unless an operation in progress is about to fill it.
 *
 * The memory of graphs is different. It holds what their replays wrote, whichever tensors PyTorch
 * places there meanwhile: during another capture, or as it restores the state of a shared pool. */
#include <pthread.h>
#include <stdlib.h>

#include "api/torch_symbols.h"
#include "nulldev/core/device.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/range_map.h"

torch_report_memory_fn report_memory __asm__(TORCH_REPORT_MEMORY);

struct allocation {
    void *start;
    size_t size;
    bool is_in_operation;
};

/* No guard against fork: a child cannot use CUDA once its parent has. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_map tensors;
static struct range_map graph_memory; /* all that was allocated during a capture */

static void set_range(struct range_map *map, struct range range)
{
    pthread_mutex_lock(&lock);
    range_map_set(map, range);
    pthread_mutex_unlock(&lock);
}

static bool is_graph_memory(const void *start, size_t size)
{
    struct range range = range_of(start, size, NULL);
    pthread_mutex_lock(&lock);
    bool overlaps = range_map_first(&graph_memory, range.start, range.end).label != NULL;
    pthread_mutex_unlock(&lock);
    return overlaps;
}

static void renew(void *start, size_t size)
{
    null_fill(start, 0, size);
    null_mark(start, size, null_unwritten);
}

static void replay_first_tensors(void *data)
{
    pthread_mutex_lock(&lock);
    for (const struct range *tensor = data; tensor->label; tensor++)
        range_map_set(null_replay_tensors(), *tensor);
    pthread_mutex_unlock(&lock);
}

void null_capture_tensors(struct null_graph *graph)
{
    bool was_hidden = null_hide_work(true);
    pthread_mutex_lock(&lock);
    struct range *ranges = calloc(tensors.count + 1, sizeof *ranges); /* the last has no label */
    for (size_t i = 0; ranges && i < tensors.count; i++)
        ranges[i] = tensors.ranges[i];
    pthread_mutex_unlock(&lock);
    if (!ranges || !null_graph_add(graph, (struct null_node){replay_first_tensors, free, ranges})) {
        null_capture_spoil(graph);
        free(ranges);
    }
    null_hide_work(was_hidden);
}

/* Only scratch memory is renewed. A tensor that has its memory to itself may be one that the job
 * fills between replays. */
static void replay_allocation(void *data)
{
    const struct allocation *tensor = data;
    set_range(null_replay_tensors(), range_of(tensor->start, tensor->size, "tensor"));
    if (!tensor->is_in_operation && !null_replay_has_lost(tensor->start, tensor->size))
        null_replay_visit_scratch(tensor->start, tensor->size, renew);
}

static void capture_allocation(struct null_graph *graph, void *start, size_t size)
{
    struct allocation tensor = {start, size, null_current_operation() != NULL};
    set_range(&graph_memory, range_of(start, size, "graph"));
    /* With zeros, no operation writes its results, and they must not keep older bytes. */
    if (!null_tracks_values())
        null_graph_add_scratch(graph, start, size);
    null_graph_add_bytes(graph, replay_allocation, &tensor, sizeof tensor);
}

void null_tensor_allocated(void *start, size_t size, bool is_zeroed)
{
    struct null_graph *graph = null_current_capture();
    if (graph)
        capture_allocation(graph, start, size);
    else if (null_current_operation())
        null_mark(start, size, null_pending);
    else if (is_zeroed)
        null_mark(start, size, null_unwritten);
    else if (!is_graph_memory(start, size))
        renew(start, size);
    if (null_tracks_values())
        set_range(&tensors, range_of(start, size, "tensor"));
    null_pause_before_python_exits();
}

void null_tensor_freed(void *start, size_t size)
{
    if (!null_tracks_values())
        return;
    struct null_graph *graph = null_latest_capture();
    if (graph)
        null_graph_add_scratch(graph, start, size);
    if (graph || is_graph_memory(start, size))
        null_mark_partly_written(start, size);
    else
        null_mark(start, size, NULL);
    set_range(&tensors, range_of(start, size, NULL));
}

void null_forget_memory(const void *start, size_t size)
{
    null_graphs_lose_memory(start, size);
    set_range(&graph_memory, range_of(start, size, NULL));
    null_mark(start, size, NULL);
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

static bool covers(const struct range_map *map, uintptr_t address)
{
    return range_map_first(map, address, address + 1).label != NULL;
}

/* A replay works on the tensors of its capture, though others may have taken their places. */
static const struct range_map *tensors_around(uintptr_t address)
{
    const struct range_map *captured = null_replay_tensors();
    if (!captured || !covers(captured, address))
        return &tensors;
    return covers(&tensors, address) && !covers(&graph_memory, address) ? &tensors : captured;
}

size_t null_bytes_from(const void *address)
{
    struct null_block block = null_find_block(address);
    if (!null_block_is_on_device(block))
        return 0;
    uintptr_t start = (uintptr_t)address;
    pthread_mutex_lock(&lock);
    struct range tensor = range_map_first(tensors_around(start), start, UINTPTR_MAX);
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
