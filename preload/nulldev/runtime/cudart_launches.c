/* Launches, and the kernels that nvcc's generated code registers as a library loads. */
#include <pthread.h>
#include <stdlib.h>

#include "nulldev/core/marks.h"
#include "nulldev/runtime/backlog.h"
#include "nulldev/runtime/cudart.h"
#include "nulldev/runtime/kernels.h"

/* PyTorch registers tens of thousands, so each is looked into only when that is needed. */
struct registration {
    const void *function;
    const char *name;
    const void *image;
    struct null_kernel *kernel;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;
static size_t count, capacity;

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

static void make_room(void)
{
    size_t larger = capacity ? 2 * capacity : 1024;
    bool was_hidden = null_hide_work(true);
    struct registration *moved = realloc(registrations, larger * sizeof *moved);
    null_hide_work(was_hidden);
    if (moved) {
        registrations = moved;
        capacity = larger;
    }
}

void __cudaRegisterFunction(void **binary, const char *function, char *device_function,
                            const char *name)
{
    pthread_mutex_lock(&lock);
    if (count == capacity)
        make_room();
    if (count < capacity)
        registrations[count++] = (struct registration){function, name, (void *)binary, NULL};
    pthread_mutex_unlock(&lock);
}

char __cudaInitModule(void **binary)
{
    return binary ? 1 : 0;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

/* Newest first: that is where extensions are, and a library may take an unloaded one's address. */
static const struct null_kernel *kernel_of(const void *function)
{
    const struct null_kernel *kernel = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = count; !kernel && i-- > 0;) {
        struct registration *each = &registrations[i];
        if (each->function == function && !each->kernel)
            each->kernel = null_kernel_new(each->name, each->image);
        kernel = each->function == function ? each->kernel : NULL;
    }
    pthread_mutex_unlock(&lock);
    return kernel;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    null_backlog_add(stream, NULL);
    if (null_launch_is_opaque())
        null_launch(kernel_of(func), args, stream);
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **args,
                               size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, args, shared, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                                        size_t sharedMem, cudaStream_t stream)
{
    return cudaLaunchKernel(func, gridDim, blockDim, args, sharedMem, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *func, void **args)
{
    if (!config)
        return fail(cudaErrorInvalidValue);
    return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes,
                            config->stream);
}
