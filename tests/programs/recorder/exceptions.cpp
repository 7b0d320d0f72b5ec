// Prints which library will raise this program's exceptions, once the recorder has taken a stack.
#include <cstdio>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdexcept>

int main()
{
    Dl_info owner;
    try {
        cudaDeviceSynchronize();
        throw std::runtime_error("caught");
    } catch (const std::exception &error) {
        dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &owner);
        std::printf("%s %s\n", error.what(), owner.dli_fname);
    }
}
