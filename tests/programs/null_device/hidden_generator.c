/* Preloaded before the null device, this hides from it that PyTorch starts CUDA, as a PyTorch that
 * renamed the function would. */
#include <dlfcn.h>
#include <stdint.h>

#define GENERATOR "_ZN2at4cuda6detail23getDefaultCUDAGeneratorEa"

typedef const void *generator_fn(int8_t device);

generator_fn generator __asm__(GENERATOR);

const void *generator(int8_t device)
{
    generator_fn *real = dlsym(dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD), GENERATOR);
    return real(device);
}
