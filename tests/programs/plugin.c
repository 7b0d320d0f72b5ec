/* A library that uses whichever CUDA runtime it was linked to, and prints what it hears. */
#include <cuda_runtime_api.h>
#include <errno.h>
#include <stdio.h>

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
