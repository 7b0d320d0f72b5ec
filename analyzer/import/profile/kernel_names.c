#include "import/profile/kernel_names.h"

#include <string.h>

struct mark {
    const char *part; /* of the name */
    guint8 trait;
};

/* In both tables the first row that matches wins. "xmma" alone says nothing: its float32 kernels
 * have "ffma" or "tf32" too. */
static const struct mark core_marks[] = {
    {"tensorop", KERNEL_TENSOR_CORES},
    {"tf32", KERNEL_TENSOR_CORES},
    {"s884", KERNEL_TENSOR_CORES},
    {"s1688", KERNEL_TENSOR_CORES},
    {"s16816", KERNEL_TENSOR_CORES},
    {"wmma", KERNEL_TENSOR_CORES},
    {"gmma", KERNEL_TENSOR_CORES},
    {"nvjet", KERNEL_TENSOR_CORES},
    {"sgemm", KERNEL_PLAIN_CORES},
    {"scudnn", KERNEL_PLAIN_CORES},
    {"simt", KERNEL_PLAIN_CORES},
    {"ffma", KERNEL_PLAIN_CORES},
    {"dgrad_engine", KERNEL_PLAIN_CORES},
    {"wgrad_alg", KERNEL_PLAIN_CORES},
    {"elementwise_kernel", 0},
    {"reduce_kernel", 0},
    {"reduce_wgrad", 0},
    {"scal_kernel", 0},
    {"ReduceSplitK", 0},
    {"epilogue", 0},
    {"OffsetsKernel", 0},
    {"nchwToNhwc", 0},
    {"nhwcToNchw", 0},
    {"AddPaddingKernel", 0},
    {"scalePackedTensor", 0},
    {"im2col", 0},
    {"cudnn::winograd", 0},
    {"", KERNEL_UNKNOWN_CORES},
};

/* A kernel for narrow values names float too, as the type of its sums. */
static const struct mark type_marks[] = {
    {"bf16", KERNEL_BFLOAT16},
    {"BFloat16", KERNEL_BFLOAT16},
    {"bfloat16", KERNEL_BFLOAT16},
    {"f16", KERNEL_FLOAT16},
    {"fp16", KERNEL_FLOAT16},
    {"c10::Half", KERNEL_FLOAT16},
    {"__half", KERNEL_FLOAT16},
    {"hgemm", KERNEL_FLOAT16},
    {"h884", KERNEL_FLOAT16},
    {"h1688", KERNEL_FLOAT16},
    {"dgemm", KERNEL_FLOAT64},
    {"d884", KERNEL_FLOAT64},
    {"<double", KERNEL_FLOAT64},
    {"tf32", KERNEL_FLOAT32},
    {"f32f32_f32f32", KERNEL_FLOAT32},
    {"sgemm", KERNEL_FLOAT32},
    {"scudnn", KERNEL_FLOAT32},
    {"<float", KERNEL_FLOAT32},
    {"", 0},
};

static guint8 first_match(const struct mark *marks, const char *name)
{
    while (!strstr(name, marks->part))
        marks++;
    return marks->trait;
}

guint8 kernel_traits(const char *name)
{
    return first_match(core_marks, name) | first_match(type_marks, name);
}

enum dtype kernel_traits_type(guint8 traits)
{
    if (traits & KERNEL_BFLOAT16)
        return DTYPE_BFLOAT16;
    if (traits & KERNEL_FLOAT16)
        return DTYPE_FLOAT16;
    if (traits & KERNEL_FLOAT32)
        return DTYPE_FLOAT32;
    return traits & KERNEL_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_UNKNOWN;
}

enum arithmetic kernel_traits_arithmetic(guint8 traits)
{
    /* Autocast narrows the values inside a call that was given float32 ones. */
    if (traits & (KERNEL_FLOAT16 | KERNEL_BFLOAT16))
        return ARITHMETIC_UNKNOWN;
    if (traits & KERNEL_TENSOR_CORES)
        return ARITHMETIC_TF32;
    return traits & KERNEL_PLAIN_CORES && !(traits & KERNEL_UNKNOWN_CORES) ? ARITHMETIC_FLOAT32
                                                                           : ARITHMETIC_UNKNOWN;
}
