/* allocations [churn | leak]: each step makes 808 host allocations, 800 of them on new threads. */
#include <cuda_runtime_api.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stalltrace.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 14,
    THREADS = 100, /* over the run, more than the recorder has counters for */
};

static void *volatile sink;
static size_t usable_bytes;

static void *allocate_in_every_way(void *data)
{
    void *blocks[] = {malloc(24),        calloc(3, 8), realloc(sink, 24), aligned_alloc(64, 64),
                      memalign(128, 24), valloc(24),   malloc(1000),      NULL};
    if (posix_memalign(&blocks[7], 256, 24) != 0 || (uintptr_t)blocks[7] % 256 != 0)
        abort();
    usable_bytes = malloc_usable_size(blocks[6]);
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        __asm__ volatile("" : : "r"(blocks[i]) : "memory");
        free(blocks[i]);
    }
    return data;
}

static void use_device(const char *mode)
{
    void *block;
    if (mode[0] && cudaMalloc(&block, 1 << 20) == cudaSuccess && strcmp(mode, "churn") == 0)
        cudaFree(block);
}

int main(int argc, char **argv)
{
    for (int step = 0; step < STEPS; step++) {
        allocate_in_every_way(NULL);
        for (int i = 0; i < THREADS; i++) {
            pthread_t thread;
            if (pthread_create(&thread, NULL, allocate_in_every_way, NULL) == 0)
                pthread_join(thread, NULL);
        }
        use_device(argc > 1 ? argv[1] : "");
        stalltrace_step();
    }
    volatile size_t too_much = SIZE_MAX / 2;
    errno = 0;
    sink = malloc(too_much);
    printf("usable %zu, failure %p, errno %d\n", usable_bytes, sink, errno);
    return 0;
}
