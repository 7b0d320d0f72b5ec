#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"

enum {
    PAGE = 4096,
    /* Below these, zeroing costs less than the page faults that would follow. */
    RETURN_PAGES_FROM = 128 * 1024,
    RETURN_USED_PAGES_FROM = 32 << 20,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tsearch tree */
static size_t used[NULL_MAX_DEVICES];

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

static struct null_block *block_at(const void *address)
{
    struct null_block byte = {.start = (char *)address, .size = 1};
    struct null_block **node = tfind(&byte, &blocks, compare_blocks);
    return node ? *node : NULL;
}

static size_t device_bytes(const struct null_block *block)
{
    return block->kind == NULL_MEMORY_DEVICE ? block->size : 0;
}

static bool add_block(struct null_block block)
{
    struct null_block *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = block;
    take_lock();
    bool fits = device_bytes(copy) <= null_capacity() - used[block.device];
    struct null_block **node = fits ? tsearch(copy, &blocks, compare_blocks) : NULL;
    bool added = node && *node == copy;
    if (added)
        used[block.device] += device_bytes(copy);
    drop_lock();
    if (!added)
        free(copy);
    return added;
}

void *null_allocate(size_t size, enum null_memory kind)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    /* Or else the few bytes that are written would each bring in two megabytes. */
    if (stalltrace_null_status.values != VALUES_TRUE)
        madvise(start, size, MADV_NOHUGEPAGE);
    if (add_block((struct null_block){start, size, kind, null_current_device()}))
        return start;
    munmap(start, size);
    return NULL;
}

bool null_register(void *start, size_t size)
{
    return add_block(
        (struct null_block){start, size, NULL_MEMORY_REGISTERED, null_current_device()});
}

bool null_release(void *start, enum null_memory kind)
{
    take_lock();
    struct null_block *block = block_at(start);
    bool matches = block && block->start == start &&
                   (block->kind == NULL_MEMORY_MANAGED ? NULL_MEMORY_DEVICE : block->kind) == kind;
    if (matches) {
        used[block->device] -= device_bytes(block);
        tdelete(block, &blocks, compare_blocks);
    }
    drop_lock();
    if (!matches)
        return false;
    null_mark(block->start, block->size, NULL);
    if (kind != NULL_MEMORY_REGISTERED)
        munmap(block->start, block->size);
    free(block);
    return true;
}

struct null_block null_find_block(const void *address)
{
    take_lock();
    const struct null_block *block = block_at(address);
    struct null_block found = block ? *block : (struct null_block){0};
    drop_lock();
    return found;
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
