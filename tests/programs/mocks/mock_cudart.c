/* A runtime that behaves like a GPU's where the null device does not: its device pointers cannot
 * be read. Its other calls are stubs that the tests generate. */
#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

static int map(void **out, size_t size, int protection)
{
    *out = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return *out == MAP_FAILED;
}

int cudaMalloc(void **out, size_t size)
{
    return map(out, size, PROT_NONE);
}

/* Reading managed memory would migrate it, so this may not be read either. */
int cudaMallocManaged(void **out, size_t size)
{
    return map(out, size, PROT_NONE);
}

int cudaMallocHost(void **out, size_t size)
{
    return map(out, size, PROT_READ | PROT_WRITE);
}

/* Tells callers which runtime they reached. */
int cudaGetDeviceCount(int *count)
{
    *count = MOCK_IDENTITY;
    errno = EXDEV;
    return 0;
}

/* This GPU never catches up. */
int cudaEventQuery(void *event)
{
    errno = EXDEV;
    return event ? 600 : 400; /* cudaErrorNotReady, cudaErrorInvalidResourceHandle */
}

static int new_handle(void **out)
{
    static char *last;
    *out = ++last;
    return 0;
}

int cudaStreamEndCapture(void *stream, void **graph)
{
    return new_handle(graph);
}

int cudaGraphInstantiate(void **executable)
{
    return new_handle(executable);
}

int cudaGraphClone(void **clone)
{
    return new_handle(clone);
}
