/* A plugin for load_plugins.c that reaches the driver in every way. A comment on a line names the
 * kernel that it launches. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <stalltrace.h>
#include <stdio.h>

#define ARGUMENTS 1, 2, 3, 4, 5, 6, 7, (CUstream)0x80, (void **)0x90, (void **)0xa0

typedef __typeof__(cuLaunchKernel) launch_fn;
typedef __typeof__(cuLaunchKernelEx) launch_ex_fn;

void probe(void);

static CUfunction kernel(const char *name)
{
    CUfunction function;
    cuModuleGetFunction(&function, NULL, name);
    return function;
}

static CUfunction kernel_of_library(const char *name)
{
    CUkernel any_context;
    CUfunction function;
    cuLibraryGetKernel(&any_context, NULL, name);
    cuKernelGetFunction(&function, any_context);
    return function;
}

static void *by_address(void *driver, const char *symbol, cuuint64_t flags)
{
    __typeof__(cuGetProcAddress) *get = dlsym(driver, "cuGetProcAddress_v2");
    CUdriverProcAddressQueryResult status;
    void *function;
    get(symbol, &function, 12000, flags, &status);
    return function;
}

static const char *library_of(void *function)
{
    Dl_info found;
    return function && dladdr(function, &found) ? found.dli_fname : "none";
}

/* These depend on who calls dlsym, or must stay the driver's own. */
static void look_up(void *driver)
{
    printf("own scope: %s\n", library_of(dlsym(RTLD_DEFAULT, "probe")));
    printf("next: %s\n", library_of(dlsym(RTLD_NEXT, "cuLaunchKernel")));
    printf("wait: %s\n", library_of(by_address(driver, "cuStreamSynchronize", 0)));
    printf("missing: %s\n", library_of(dlsym(driver, "cuLaunchCooperativeKernel")));
    printf("error: %s\n", dlerror());
    printf("found: %d\n", dlsym(driver, "cuLaunchKernelEx") != NULL);
    printf("error: %d\n", dlerror() != NULL);
}

void probe(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    launch_ex_fn *as_triton = dlsym(driver, "cuLaunchKernelEx");
    launch_fn *per_thread = dlsym(driver, "cuLaunchKernel_ptsz");
    launch_fn *as_bindings = by_address(driver, "cuLaunchKernel", 0);
    launch_fn *own_stream =
        by_address(driver, "cuLaunchKernel", CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    CUlaunchConfig config = {.hStream = (CUstream)0x80};
    look_up(driver);
    kernel("");
    for (int step = 0; step < 14; step++) {
        cuLaunchKernel(kernel("linked"), ARGUMENTS);                      /* linked */
        as_triton(&config, kernel("bump"), (void **)0x90, (void **)0xa0); /* bump */
        per_thread(kernel("_ZN2ns5scaleIfEEvPT_"), ARGUMENTS);            /* ns::scale<float> */
        as_bindings(kernel_of_library("from_library"), ARGUMENTS);        /* from_library */
        int result = own_stream(kernel("other_flavour"), ARGUMENTS);      /* other_flavour */
        printf("result %d, errno %d\n", result, errno);
#ifndef WITHOUT_RUNTIME
        cudaStreamSynchronize(NULL);
#endif
        stalltrace_step();
    }
    printf("refused: %d\n", as_triton(NULL, kernel("bump"), NULL, NULL));
}
