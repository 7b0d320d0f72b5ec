/* The part of a runtime that hands out a driver's functions. As in the real one, the address
 * depends on the version and on the default stream. Each function prints which one it is. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum {
    PER_THREAD = 2,
    OUT_OF_MEMORY = 2,
    TOO_LARGE = 1 << 30,
};

typedef unsigned long long word;

static int create(word *handle, size_t size, const void *properties, word flags)
{
    static word handles;
    printf("create %zu %d %llu\n", size, properties != NULL, flags);
    *handle = ++handles;
    errno = EXDEV;
    return size < TOO_LARGE ? 0 : OUT_OF_MEMORY;
}

static int create_of_13(word *handle, size_t size, const void *properties, word flags)
{
    printf("of 13: ");
    return create(handle, size, properties, flags);
}

static int map(word address, size_t size, size_t offset, word handle, word flags)
{
    return printf("map %llx %zu %zu %llu %llu\n", address, size, offset, handle, flags) < 0;
}

static int unmap(word address, size_t size)
{
    return printf("unmap %llx %zu\n", address, size) < 0;
}

static int release(word handle)
{
    return printf("release %llu\n", handle) < 0;
}

static int sync_legacy(void *stream)
{
    return printf("legacy sync %p\n", stream) < 0;
}

static int sync_per_thread(void *stream)
{
    return printf("per-thread sync %p\n", stream) < 0;
}

/* Before CUDA 3.2, addresses and sizes had 32 bits. */
static int allocate_narrow(unsigned *address, unsigned size)
{
    *address = size;
    return puts("narrow") < 0;
}

static void *find(const char *symbol, unsigned version, word flags)
{
    const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"cuMemCreate", version < 13000 ? create : create_of_13},
        {"cuMemMap", map},
        {"cuMemUnmap", unmap},
        {"cuMemRelease", release},
        {"cuMemAlloc", version < 3020 ? allocate_narrow : NULL},
        {"cuStreamSynchronize", flags == PER_THREAD ? sync_per_thread : sync_legacy},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (strcmp(symbol, functions[i].name) == 0)
            return functions[i].function;
    return NULL;
}

int cudaGetDriverEntryPointByVersion(const char *symbol, void **out, unsigned version, word flags)
{
    *out = find(symbol, version, flags);
    return 0;
}

int cudaGetDriverEntryPointByVersion_ptsz(const char *symbol, void **out, unsigned version,
                                          word flags)
{
    return cudaGetDriverEntryPointByVersion(symbol, out, version, flags ? flags : PER_THREAD);
}

int cudaGetDriverEntryPoint(const char *symbol, void **out, word flags)
{
    return cudaGetDriverEntryPointByVersion(symbol, out, MOCK_IDENTITY * 1000, flags);
}

int cudaGetDriverEntryPoint_ptsz(const char *symbol, void **out, word flags)
{
    return cudaGetDriverEntryPoint(symbol, out, flags ? flags : PER_THREAD);
}
