/* These are raw system calls, since a library that wraps libc would take them for the job's. */
#include "base/own_memory.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    CACHED_PAGES = 8,
};

static long descriptor = -1;
static char pages[CACHED_PAGES][PAGE_BYTES];
static const char *page_starts[CACHED_PAGES];
static size_t pages_read;

bool own_memory_open(void)
{
    char byte;
    descriptor = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && own_memory_read(&byte, pages[0], 1);
}

bool own_memory_read(void *out, const char *address, size_t size)
{
    return syscall(SYS_pread64, descriptor, out, size, address) == (long)size;
}

static const char *cached_page(const char *start)
{
    for (size_t i = 0; i < pages_read && i < CACHED_PAGES; i++)
        if (page_starts[i] == start)
            return pages[i];
    size_t slot = pages_read++ % CACHED_PAGES;
    page_starts[slot] = start;
    if (own_memory_read(pages[slot], start, PAGE_BYTES))
        return pages[slot];
    own_memory_refresh();
    return NULL;
}

bool own_memory_read_cached(void *out, const char *address, size_t size)
{
    size_t offset = (uintptr_t)address % PAGE_BYTES;
    if (offset + size > PAGE_BYTES)
        return own_memory_read(out, address, size);
    const char *page = cached_page(address - offset);
    if (page)
        memcpy(out, page + offset, size);
    return page != NULL;
}

void own_memory_refresh(void)
{
    pages_read = 0;
}
