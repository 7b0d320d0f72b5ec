/* Zeroes each CUDA tensor as PyTorch hands it out. No kernel overwrites a recycled block here, and
 * its stale bytes would steer the job: a false overflow, say, that skips every update. */
#include <dlfcn.h>

#include "api/torch_symbols.h"
#include "nulldev/device.h"

torch_report_memory_fn report_memory __asm__(TORCH_REPORT_MEMORY);

static torch_report_memory_fn *find_original(void)
{
    void *next = dlsym(RTLD_NEXT, TORCH_REPORT_MEMORY);
    void *c10 = next ? NULL : dlopen(TORCH_C10_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    return c10 ? dlsym(c10, TORCH_REPORT_MEMORY) : next;
}

void report_memory(void *block, int64_t size, uint64_t allocated, uint64_t reserved,
                   struct torch_device device)
{
    static torch_report_memory_fn *_Atomic original;
    if (!original)
        original = find_original();
    if (size > 0 && device.type == TORCH_DEVICE_CUDA) {
        null_fill(block, 0, (size_t)size);
        null_pause_before_python_exits();
    }
    if (original)
        original(block, size, allocated, reserved, device);
}
