/* Native code between two Python frames, for the tests of merged stacks. */
#include <cuda_runtime_api.h>

#ifdef PADDING
char padding[PADDING];
#endif

int wait_for_device(void)
{
    return (int)cudaDeviceSynchronize() + 1;
}

int call_back(int (*python)(void))
{
    return python() + 1;
}
