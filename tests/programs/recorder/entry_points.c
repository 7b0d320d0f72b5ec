/* Takes the driver's functions from the runtime, as PyTorch does, and maps and unmaps memory with
 * them in each step. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <errno.h>
#include <stalltrace.h>
#include <stdio.h>

enum {
    STEPS = 14,
    PAGE = 2 << 20,
};

static const CUdeviceptr segment = 0x7000000000;

static void *by_version(const char *symbol, unsigned version, unsigned long long flags)
{
    void *function = NULL;
    cudaGetDriverEntryPointByVersion(symbol, &function, version, flags, NULL);
    return function;
}

static void *by_runtime(const char *symbol)
{
    void *function = NULL;
    cudaGetDriverEntryPoint(symbol, &function, cudaEnableDefault, NULL);
    return function;
}

static void grow_and_shrink(void)
{
    __typeof__(cuMemCreate) *creators[] = {by_version("cuMemCreate", 12000, 0),
                                           by_version("cuMemCreate", 13000, 0)};
    __typeof__(cuMemMap) *map = by_runtime("cuMemMap");
    __typeof__(cuMemUnmap) *unmap = by_runtime("cuMemUnmap");
    __typeof__(cuMemRelease) *release = by_version("cuMemRelease", 12000, 0);
    const CUmemAllocationProp on_device = {.location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        creators[i](&handle, PAGE, &on_device, 7);
        map(segment + i * PAGE, PAGE, 0, handle, 9); /* maps */
        release(handle);
    }
    unmap(segment, (size_t)2 * PAGE);
}

static void sync_each_flavour(void)
{
    CUresult (*own)(CUstream) = by_runtime("cuStreamSynchronize");
    CUresult (*legacy)(CUstream) = by_version("cuStreamSynchronize", 12000, cudaEnableLegacyStream);
    CUresult (*per_thread)(CUstream) =
        by_version("cuStreamSynchronize", 12000, cudaEnablePerThreadDefaultStream);
    own(NULL);        /* as it was built */
    legacy(NULL);     /* legacy */
    per_thread(NULL); /* per thread */
}

static void try_the_edges(void)
{
    CUresult (*narrow)(unsigned *, unsigned) = by_version("cuMemAlloc", 2000, 0);
    __typeof__(cuMemCreate) *create = by_runtime("cuMemCreate");
    __typeof__(cuMemCreate) *future = by_version("cuMemCreate", 99000, 0);
    CUmemGenericAllocationHandle handle;
    unsigned address;
    narrow(&address, 64);
    future(&handle, (size_t)1 << 40, NULL, 0);
    errno = 0;
    CUresult result = create(&handle, (size_t)1 << 40, NULL, 0);
    printf("result %d, errno %d, missing %d\n", result, errno, !by_runtime("cuMemFree"));
}

int main(void)
{
    try_the_edges();
    for (int step = 0; step < STEPS; step++) {
        grow_and_shrink();
        sync_each_flavour();
        stalltrace_step();
    }
    return 0;
}
