/* The waits of a GPU, for a rehearsal of gpu-check. It goes in front of the null device, and has
 * one queue, in which only torch.cuda._sleep takes time. Which calls wait is taken from NVIDIA's
 * documentation: only a real GPU can test that.
 *
 * SIMULATED_EAGER_FREE   cudaFree does not wait
 * SIMULATED_FREE_HOST    cudaFreeHost will "hang" or "crash" */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    CYCLES_PER_NS = 2,
    MAX_EVENTS = 256,
};

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static const void *sleep_kernel;
static _Atomic uint64_t busy_until;

/* Only the latest event records are kept. Any older one counts as finished. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct record {
    cudaEvent_t event;
    uint64_t ends;
} records[MAX_EVENTS];
static size_t record_count;

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static void wait_until(uint64_t time)
{
    while (now() < time)
        usleep(200);
}

void __cudaRegisterFunction(void **binary, const char *function, char *device_function,
                            const char *name)
{
    if (strstr(name, "11spin_kernel"))
        sleep_kernel = function;
    NEXT(__cudaRegisterFunction)(binary, function, device_function, name);
}

static void launch(const void *kernel, void **arguments)
{
    uint64_t time = now();
    if (kernel == sleep_kernel)
        busy_until =
            (busy_until > time ? busy_until : time) + *(uint64_t *)arguments[0] / CYCLES_PER_NS;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    launch(func, args);
    return NEXT(cudaLaunchKernel)(func, gridDim, blockDim, args, sharedMem, stream);
}

cudaError_t __cudaLaunchKernel(void *kernel, dim3 grid, dim3 block, void **args, size_t shared,
                               cudaStream_t stream)
{
    launch(kernel, args);
    return NEXT(__cudaLaunchKernel)(kernel, grid, block, args, shared, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned int flags)
{
    pthread_mutex_lock(&lock);
    records[record_count++ % MAX_EVENTS] = (struct record){event, busy_until};
    pthread_mutex_unlock(&lock);
    return NEXT(cudaEventRecordWithFlags)(event, stream, flags);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return cudaEventRecordWithFlags(event, stream, 0);
}

static uint64_t end_of(cudaEvent_t event)
{
    uint64_t ends = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < MAX_EVENTS; i++)
        if (records[i].event == event && records[i].ends > ends)
            ends = records[i].ends;
    pthread_mutex_unlock(&lock);
    return ends;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return now() < end_of(event) ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    (void)stream;
    return now() < busy_until ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    wait_until(end_of(event));
    return NEXT(cudaEventSynchronize)(event);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    wait_until(busy_until);
    return NEXT(cudaStreamSynchronize)(stream);
}

cudaError_t cudaDeviceSynchronize(void)
{
    wait_until(busy_until);
    return NEXT(cudaDeviceSynchronize)();
}

static bool is_pageable(const void *address)
{
    struct cudaPointerAttributes attributes;
    return NEXT(cudaPointerGetAttributes)(&attributes, address) == cudaSuccess &&
           attributes.type == cudaMemoryTypeUnregistered;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    if (kind == cudaMemcpyDeviceToHost && is_pageable(dst))
        wait_until(busy_until);
    return NEXT(cudaMemcpyAsync)(dst, src, count, kind, stream);
}

cudaError_t cudaFree(void *devPtr)
{
    if (!getenv("SIMULATED_EAGER_FREE"))
        wait_until(busy_until);
    return NEXT(cudaFree)(devPtr);
}

cudaError_t cudaFreeHost(void *ptr)
{
    const char *fault = getenv("SIMULATED_FREE_HOST");
    if (fault && strcmp(fault, "crash") == 0)
        abort();
    wait_until(fault ? UINT64_MAX : busy_until);
    return NEXT(cudaFreeHost)(ptr);
}
