#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "nulldev/core/device.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/range_map.h"

enum {
    PAGE = 4096,
    /* A span is zeroed by giving its pages back only from these sizes. Below them, memset costs
     * less than the page faults that would follow. */
    RETURN_PAGES_FROM = 128 * 1024,
    RETURN_USED_PAGES_FROM = 32 << 20,
};

struct allocation {
    struct null_block block; /* first, since the tree compares blocks */
    unsigned holds;
    bool is_released;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tsearch tree */
static size_t used[NULL_MAX_DEVICES];

/* The driver's virtual memory. Each range's label points into device_labels, at its device's
 * index. */
static struct range_map mappings;
static const char device_labels[NULL_MAX_DEVICES];

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Blocks that overlap compare equal, so one byte finds the block around it. */
static int compare_blocks(const void *left, const void *right)
{
    const struct null_block *a = left;
    const struct null_block *b = right;
    if ((uintptr_t)a->start + a->size <= (uintptr_t)b->start)
        return -1;
    return (uintptr_t)b->start + b->size <= (uintptr_t)a->start;
}

static struct allocation *allocation_at(const void *address)
{
    struct null_block byte = {.start = (char *)address, .size = 1};
    struct allocation **node = tfind(&byte, &blocks, compare_blocks);
    return node ? *node : NULL;
}

static size_t device_bytes(const struct null_block *block)
{
    return block->kind == NULL_MEMORY_DEVICE ? block->size : 0;
}

static bool add_block(struct null_block block)
{
    struct allocation *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = (struct allocation){.block = block};
    take_lock();
    bool fits = device_bytes(&block) <= null_capacity() - used[block.device];
    struct allocation **node = fits ? tsearch(copy, &blocks, compare_blocks) : NULL;
    bool added = node && *node == copy;
    if (added)
        used[block.device] += device_bytes(&block);
    drop_lock();
    if (added)
        null_graphs_gain_memory(block.start, block.size);
    else
        free(copy);
    return added;
}

/* When little is computed, huge pages would bring in two megabytes for every few bytes that are
 * written. */
static void choose_page_size(void *start, size_t size)
{
    if (stalltrace_null_status.values != VALUES_TRUE)
        madvise(start, size, MADV_NOHUGEPAGE);
}

void *null_allocate(size_t size, enum null_memory kind)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    choose_page_size(start, size);
    bool was_hidden = null_hide_work(true);
    bool added = add_block((struct null_block){start, size, kind, null_current_device()});
    null_hide_work(was_hidden);
    if (!added)
        munmap(start, size);
    return added ? start : NULL;
}

bool null_register(void *start, size_t size)
{
    return add_block(
        (struct null_block){start, size, NULL_MEMORY_REGISTERED, null_current_device()});
}

/* Call it with the lock, which it drops. */
static void free_if_unused(struct allocation *allocation)
{
    bool is_unused = allocation->is_released && allocation->holds == 0;
    if (is_unused)
        tdelete(allocation, &blocks, compare_blocks);
    drop_lock();
    if (!is_unused)
        return;
    struct null_block block = allocation->block;
    null_forget_memory(block.start, block.size);
    if (block.kind != NULL_MEMORY_REGISTERED)
        munmap(block.start, block.size);
    free(allocation);
}

static bool is_live_block(const struct allocation *allocation, void *start, enum null_memory kind)
{
    if (!allocation || allocation->is_released || allocation->block.start != start)
        return false;
    enum null_memory own = allocation->block.kind;
    return (own == NULL_MEMORY_MANAGED ? NULL_MEMORY_DEVICE : own) == kind;
}

bool null_release(void *start, enum null_memory kind)
{
    take_lock();
    struct allocation *allocation = allocation_at(start);
    if (!is_live_block(allocation, start, kind)) {
        drop_lock();
        return false;
    }
    used[allocation->block.device] -= device_bytes(&allocation->block);
    allocation->is_released = true;
    free_if_unused(allocation);
    return true;
}

bool null_hold(void *start)
{
    take_lock();
    struct allocation *allocation = allocation_at(start);
    bool is_live = is_live_block(allocation, start, NULL_MEMORY_DEVICE);
    if (is_live)
        allocation->holds++;
    drop_lock();
    return is_live;
}

void null_end_hold(void *start)
{
    take_lock();
    struct allocation *allocation = allocation_at(start);
    allocation->holds--;
    free_if_unused(allocation);
}

bool null_charge(int device, size_t size)
{
    take_lock();
    bool fits = size <= null_capacity() - used[device];
    if (fits)
        used[device] += size;
    drop_lock();
    return fits;
}

void null_refund(int device, size_t size)
{
    take_lock();
    used[device] -= size;
    drop_lock();
}

static struct null_block mapping_at(const char *address)
{
    for (size_t i = 0; i < mappings.count; i++) {
        struct range range = mappings.ranges[i];
        if (range.start <= (uintptr_t)address && (uintptr_t)address < range.end)
            return (struct null_block){(char *)range.start, range.end - range.start,
                                       NULL_MEMORY_DEVICE, (int)(range.label - device_labels)};
    }
    return (struct null_block){0};
}

bool null_map(void *start, size_t size, int device)
{
    if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    choose_page_size(start, size);
    struct range range = range_of(start, size, &device_labels[device]);
    take_lock();
    struct null_block before = mapping_at((char *)start - 1);
    struct null_block after = mapping_at((char *)start + size);
    if (before.kind && before.device == device)
        range.start = (uintptr_t)before.start;
    if (after.kind && after.device == device)
        range.end = (uintptr_t)after.start + after.size;
    range_map_set(&mappings, range);
    drop_lock();
    null_graphs_gain_memory(start, size);
    return true;
}

void null_unmap(void *start, size_t size)
{
    take_lock();
    range_map_set(&mappings, range_of(start, size, NULL));
    drop_lock();
    null_forget_memory(start, size);
    madvise(start, size, MADV_DONTNEED);
    mprotect(start, size, PROT_NONE);
}

struct null_block null_find_block(const void *address)
{
    take_lock();
    const struct allocation *allocation = allocation_at(address);
    struct null_block found = allocation ? allocation->block : mapping_at(address);
    drop_lock();
    return found;
}

bool null_is_pinned(const void *address)
{
    enum null_memory kind = null_find_block(address).kind;
    return kind == NULL_MEMORY_PINNED || kind == NULL_MEMORY_REGISTERED;
}

size_t null_free_bytes(void)
{
    take_lock();
    size_t free_bytes = null_capacity() - used[null_current_device()];
    drop_lock();
    return free_bytes;
}

void null_fill(void *start, int value, size_t size)
{
    char *bytes = start;
    bool will_be_used = stalltrace_null_status.values == VALUES_TRUE;
    if (value == 0 && size >= (will_be_used ? RETURN_USED_PAGES_FROM : RETURN_PAGES_FROM) &&
        null_find_block(start).kind == NULL_MEMORY_DEVICE) {
        size_t head = -(uintptr_t)start % PAGE;
        size_t pages = (size - head) / PAGE * PAGE;
        if (madvise(bytes + head, pages, MADV_DONTNEED) == 0) {
            memset(bytes, 0, head);
            bytes += head + pages;
            size -= head + pages;
        }
    }
    memset(bytes, value, size);
}
