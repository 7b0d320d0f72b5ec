/* Asks which GPU it has, and changes its environment in each of libc's ways. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    static char entry[] = "NVIDIA_TF32_OVERRIDE=0";
    struct cudaDeviceProp properties;
    void *block;
    if (putenv(entry) || setenv("NVIDIA_TF32_OVERRIDE", "1", 0) ||
        unsetenv("TORCH_DISTRIBUTED_DEBUG") || setenv("", "", 1) == 0)
        return 1;
    if (cudaGetDeviceProperties(&properties, 0) || cudaMalloc(&block, 8))
        return 2;
    printf("%s\n%d.%d\n", properties.name, properties.major, properties.minor);
    return 0;
}
