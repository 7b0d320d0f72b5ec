/* Expands api/library_calls.h.
 *
 * A wrapper passes on the registers and as many words of the stack as its call has, without knowing
 * their types. No call has more than two floating-point parameters. */
#include <string.h>

#include "interpose/cuda/cuda_call.h"
#include "interpose/cuda/products.h"
#include "interpose/cuda/versioned.h"
#include "track/cuda/handles.h"
#include "track/events/events.h"
#include "track/operators/schedule.h"
#include "write/recorder.h"

enum {
    REGISTERS = 6,
    MOST_WORDS = 32,
};

/* A struct that finds no free register is passed on the stack, just as its words would be. */
// clang-format off
#define ON_STACK(words) ((words) > REGISTERS ? (words) - REGISTERS : 1)
#define PARAMETERS(rest) void *a, void *b, void *c, void *d, void *e, void *f, double x, double y, struct rest more

#define WORK(wrapper, function, soname, words, handle, own_stream) \
    struct wrapper##_rest { void *word[ON_STACK(words)]; }; \
    EXPORTED(wrapper, function, soname, (PARAMETERS(wrapper##_rest))) \
    { \
        FIND_REAL(wrapper, function, soname); \
        struct cuda_call call; \
        struct work_counts work_before = events_work_of_thread(); \
        begin(&call, #function, handle, own_stream); \
        int status = real ? real(a, b, c, d, e, f, x, y, more) : NOT_INITIALIZED; \
        cuda_call_end(&call, (cudaError_t)status); \
        if (status == 0 && operator_schedule_is_on()) \
            note_product(#function, (void *[]){a, b, c, d, e, f}, more.word, sizeof more, work_before); \
        return status; \
    }

#define SET_STREAM(wrapper, function, soname) \
    EXPORTED(wrapper, function, soname, (void *handle, void *stream)) \
    { \
        FIND_REAL(wrapper, function, soname); \
        return note_stream(real ? real(handle, stream) : NOT_INITIALIZED, handle, stream); \
    }

#define CUBLAS(function, words) \
    WORK(wrap_##function##_12, function, "libcublas.so.12", words, a, NULL) \
    WORK(wrap_##function##_13, function, "libcublas.so.13", words, a, NULL)
#define CUBLAS_LT(function, words) \
    WORK(wrap_##function##_12, function, "libcublasLt.so.12", words, NULL, more.word[ON_STACK(words) - 1]) \
    WORK(wrap_##function##_13, function, "libcublasLt.so.13", words, NULL, more.word[ON_STACK(words) - 1])
#define CUDNN(function, words) WORK(wrap_##function##_9, function, "libcudnn.so.9", words, a, NULL)
// clang-format on

/* PyTorch tries one algorithm or plan after another, so a failure is not recorded. */
static __attribute__((noinline)) void begin(struct cuda_call *call, const char *name,
                                            const void *handle, void *stream)
{
    *call = (struct cuda_call){.name = name,
                               .action = CALL_LAUNCH,
                               .is_past_runtime = true,
                               .may_fail = true,
                               .stream = stream,
                               .library_handle = handle};
    cuda_call_begin(call);
}

static __attribute__((noinline)) void note_product(const char *name, void *const *in_registers,
                                                   void *const *on_stack, size_t stack_bytes,
                                                   struct work_counts work_before)
{
    void *words[MOST_WORDS];
    memcpy(words, in_registers, REGISTERS * sizeof words[0]);
    memcpy(words + REGISTERS, on_stack, stack_bytes);
    products_note_call(name, words, work_before);
}

static int note_stream(int status, const void *handle, void *stream)
{
    if (status == 0 && recorder_enter()) {
        handles_set_stream(handle, stream);
        recorder_leave();
    }
    return status;
}

// clang-format off
SET_STREAM(wrap_cublasSetStream_12, cublasSetStream_v2, "libcublas.so.12")
SET_STREAM(wrap_cublasSetStream_13, cublasSetStream_v2, "libcublas.so.13")
SET_STREAM(wrap_cudnnSetStream_9, cudnnSetStream, "libcudnn.so.9")
// clang-format on

#include "api/library_calls.h"
