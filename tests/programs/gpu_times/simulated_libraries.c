/* The calls of cuBLAS and cuDNN that reach the simulated GPU, in front of the null device.
 *
 * SIMULATED_SPLIT   each of them runs two kernels, as many do on a GPU */
#include <dlfcn.h>
#include <stdlib.h>

#include "simulated_gpu.h"

/* At least as much of the stack as any of the calls takes. */
struct stack_words {
    void *word[24];
};

static void queue(const char *name)
{
    simulated_gpu_queue((struct simulated_call){
        .name = name, .duration_ns = FOREIGN_KERNEL_NS, .more = getenv("SIMULATED_SPLIT") != NULL});
}

// clang-format off
#define CALL(function, words) \
    int function(void *a, void *b, void *c, void *d, void *e, void *f, double x, double y, struct stack_words rest) \
    { \
        queue(#function); \
        return ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))(a, b, c, d, e, f, x, y, rest); \
    }
// clang-format on

#define CUBLAS CALL
#define CUBLAS_LT CALL
#define CUDNN CALL
#include "api/library_calls.h"
