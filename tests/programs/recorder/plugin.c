/* A library that uses whichever CUDA runtime it was linked to, and prints the results. */
#include <cuda_runtime_api.h>
#include <errno.h>
#include <stdio.h>

__attribute__((constructor)) static void loaded(void)
{
    puts("loaded");
}

/* The first call of its kind, made while the loader is finalising libraries. */
__attribute__((destructor)) static void unloaded(void)
{
    printf("unloaded %d\n", cudaFreeHost(NULL));
}

void probe(void)
{
    int count = -1;
    void *device = NULL;
    errno = 0;
    cudaError_t counted = cudaGetDeviceCount(&count);
    int cause = errno;
    cudaError_t allocated = cudaMalloc(&device, 16);
    cudaError_t synced = cudaDeviceSynchronize();
    cudaError_t last = cudaGetLastError();
    printf("built %d count %d errno %d results %d %d %d last %d\n", CUDART_VERSION / 1000, count,
           cause, counted, allocated, synced, last);
}
