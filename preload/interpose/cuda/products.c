/* The recorder makes no call of its own, so it learns a handle's math mode and cuBLASLt's
 * descriptors from the calls that set them up. */
#include "interpose/cuda/products.h"

#include <library_types.h>
#include <string.h>

#include "base/compiler.h"
#include "interpose/cuda/versioned.h"
#include "track/cuda/handles.h"
#include "track/operators/draft.h"
#include "track/operators/schedule.h"
#include "write/recorder.h"

enum {
    /* cublasMath_t, cublasComputeType_t and cublasLtMatrixLayoutAttribute_t */
    MATH_MODE_MASK = 0xf,
    MATH_TENSOR_OP = 1,
    MATH_TF32 = 3,
    MATH_EMULATED = 4,
    COMPUTE_32F = 68,
    COMPUTE_32F_PEDANTIC = 69,
    LAYOUT_BATCH_COUNT = 5,
    /* The places of cublasLtMatmul's descriptors. */
    LT_OPERATION = 1,
    LT_A = 4,
    LT_B = 6,
    LT_D = 11,
    DESCRIPTORS_KEPT = 8, /* a product has up to five */
};

/* Where a function has its parameters, or 0. All have m, n and k at 3 to 5. */
static const struct gemm {
    const char *function;
    cudaDataType type; /* unless it is a parameter */
    uint8_t type_at, lda, ldb, ldc, batch, compute;
} gemms[] = {
    // clang-format off
    {"cublasSgemm_v2",             CUDA_R_32F, 0, 8, 10, 13,  0,  0},
    {"cublasDgemm_v2",             CUDA_R_64F, 0, 8, 10, 13,  0,  0},
    {"cublasHgemm",                CUDA_R_16F, 0, 8, 10, 13,  0,  0},
    {"cublasSgemmBatched",         CUDA_R_32F, 0, 8, 10, 13, 14,  0},
    {"cublasDgemmBatched",         CUDA_R_64F, 0, 8, 10, 13, 14,  0},
    {"cublasHgemmBatched",         CUDA_R_16F, 0, 8, 10, 13, 14,  0},
    {"cublasSgemmStridedBatched",  CUDA_R_32F, 0, 8, 11, 15, 17,  0},
    {"cublasDgemmStridedBatched",  CUDA_R_64F, 0, 8, 11, 15, 17,  0},
    {"cublasHgemmStridedBatched",  CUDA_R_16F, 0, 8, 11, 15, 17,  0},
    {"cublasSgemmEx",              CUDA_R_32F, 8, 9, 12, 16,  0,  0},
    {"cublasGemmEx",               CUDA_R_32F, 8, 9, 12, 16,  0, 17},
    {"cublasGemmBatchedEx",        CUDA_R_32F, 8, 9, 12, 16, 17, 18},
    {"cublasGemmStridedBatchedEx", CUDA_R_32F, 8, 9, 13, 18, 20, 21},
    // clang-format on
};

/* A matrix's layout, or an operation, whose `type` is its compute type. */
struct descriptor {
    const void *handle;
    int type, batch;
    int64_t rows, columns, leading;
};

/* Callers make them just before the product, so the thread's latest are enough. */
static THREAD_LOCAL struct descriptor descriptors[DESCRIPTORS_KEPT];
static THREAD_LOCAL unsigned descriptors_made;

static struct descriptor *descriptor_of(const void *handle)
{
    for (unsigned age = 1; handle && age <= DESCRIPTORS_KEPT; age++)
        if (descriptors[(descriptors_made - age) % DESCRIPTORS_KEPT].handle == handle)
            return &descriptors[(descriptors_made - age) % DESCRIPTORS_KEPT];
    return NULL;
}

static int note_descriptor(int status, void *const *made, struct descriptor descriptor)
{
    if (status == 0) {
        descriptor.handle = *made;
        descriptors[descriptors_made++ % DESCRIPTORS_KEPT] = descriptor;
    }
    return status;
}

static int note_attribute(int status, const void *layout, int attribute, const void *value)
{
    struct descriptor *descriptor = descriptor_of(layout);
    if (status == 0 && descriptor && attribute == LAYOUT_BATCH_COUNT)
        memcpy(&descriptor->batch, value, sizeof descriptor->batch);
    return status;
}

/* PyTorch sets it before every product, so the last is remembered without a lock. */
static int note_math_mode(int status, const void *handle, int mode)
{
    static THREAD_LOCAL const void *last_handle;
    static THREAD_LOCAL int last_mode;
    bool may_differ = handle != last_handle || mode != last_mode || operator_schedule_is_on();
    if (status == 0 && may_differ && recorder_enter()) {
        handles_set_math_mode(last_handle = handle, last_mode = mode);
        recorder_leave();
    }
    return status;
}

static enum arithmetic arithmetic_of(int type, int compute, int math_mode)
{
    math_mode &= MATH_MODE_MASK;
    bool mode_is_fast =
        math_mode == MATH_TENSOR_OP || math_mode == MATH_TF32 || math_mode == MATH_EMULATED;
    switch (type) {
    case CUDA_R_64F:
        return ARITHMETIC_FLOAT64;
    case CUDA_R_32F:
        return compute == COMPUTE_32F_PEDANTIC ||
                       ((compute == COMPUTE_32F || compute == CUDA_R_32F) && !mode_is_fast)
                   ? ARITHMETIC_FLOAT32
                   : ARITHMETIC_TF32;
    case CUDA_R_16F:
        return ARITHMETIC_FLOAT16;
    case CUDA_R_16BF:
        return ARITHMETIC_BFLOAT16;
    case CUDA_R_8I:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return ARITHMETIC_NARROW;
    default:
        return ARITHMETIC_UNKNOWN;
    }
}

static int int_at(void *const *words, size_t index)
{
    return (int)(intptr_t)words[index];
}

static bool describe_gemm(const char *function, void *const *words, int64_t *arguments)
{
    const struct gemm *gemm = gemms;
    while (gemm < gemms + LENGTH(gemms) && strcmp(gemm->function, function) != 0)
        gemm++;
    if (gemm == gemms + LENGTH(gemms))
        return false;
    arguments[CUBLAS_ARGUMENT_BATCH] = gemm->batch ? int_at(words, gemm->batch) : 1;
    arguments[CUBLAS_ARGUMENT_M] = int_at(words, 3);
    arguments[CUBLAS_ARGUMENT_N] = int_at(words, 4);
    arguments[CUBLAS_ARGUMENT_K] = int_at(words, 5);
    arguments[CUBLAS_ARGUMENT_LDA] = int_at(words, gemm->lda);
    arguments[CUBLAS_ARGUMENT_LDB] = int_at(words, gemm->ldb);
    arguments[CUBLAS_ARGUMENT_LDC] = int_at(words, gemm->ldc);
    arguments[CUBLAS_ARGUMENT_ARITHMETIC] = arithmetic_of(
        gemm->type_at ? int_at(words, gemm->type_at) : (int)gemm->type,
        gemm->compute ? int_at(words, gemm->compute) : COMPUTE_32F, handles_math_mode(words[0]));
    return true;
}

/* A is m by k, or the reverse if it is transposed. */
static bool describe_lt_matmul(void *const *words, int64_t *arguments)
{
    const struct descriptor *operation = descriptor_of(words[LT_OPERATION]);
    const struct descriptor *a = descriptor_of(words[LT_A]), *b = descriptor_of(words[LT_B]);
    const struct descriptor *d = descriptor_of(words[LT_D]);
    if (!operation || !a || !b || !d)
        return false;
    arguments[CUBLAS_ARGUMENT_BATCH] = d->batch;
    arguments[CUBLAS_ARGUMENT_M] = d->rows;
    arguments[CUBLAS_ARGUMENT_N] = d->columns;
    arguments[CUBLAS_ARGUMENT_K] = a->rows == d->rows ? a->columns : a->rows;
    arguments[CUBLAS_ARGUMENT_LDA] = a->leading;
    arguments[CUBLAS_ARGUMENT_LDB] = b->leading;
    arguments[CUBLAS_ARGUMENT_LDC] = d->leading;
    arguments[CUBLAS_ARGUMENT_ARITHMETIC] = arithmetic_of(a->type, operation->type, 0);
    return true;
}

static void write_product(const int64_t *arguments, struct work_counts work_before)
{
    struct operator_draft draft;
    draft_begin(&draft);
    draft.work_before = work_before;
    for (size_t i = 0; i < CUBLAS_ARGUMENT_COUNT; i++)
        draft_add_integer(&draft, arguments[i]);
    draft_begin_results(&draft);
    if (draft_has_work(&draft))
        draft_write(&draft, OPERATOR_CUBLAS_PRODUCT, "");
}

void products_note_call(const char *function, void *const *words, struct work_counts work_before)
{
    if (!recorder_enter())
        return;
    int64_t arguments[CUBLAS_ARGUMENT_COUNT];
    if (strcmp(function, "cublasLtMatmul") == 0 ? describe_lt_matmul(words, arguments)
                                                : describe_gemm(function, words, arguments))
        write_product(arguments, work_before);
    recorder_leave();
}

// clang-format off
#define SET_UP_CALLS(major) \
    EXPORTED(wrap_math_mode_##major, cublasSetMathMode, "libcublas.so." #major, (void *handle, int mode)) \
    { \
        FIND_REAL(wrap_math_mode_##major, cublasSetMathMode, "libcublas.so." #major); \
        return note_math_mode(real ? real(handle, mode) : NOT_INITIALIZED, handle, mode); \
    } \
    EXPORTED(wrap_operation_##major, cublasLtMatmulDescCreate, "libcublasLt.so." #major, \
             (void **made, int compute, int scale)) \
    { \
        FIND_REAL(wrap_operation_##major, cublasLtMatmulDescCreate, "libcublasLt.so." #major); \
        return note_descriptor(real ? real(made, compute, scale) : NOT_INITIALIZED, made, \
                               (struct descriptor){.type = compute}); \
    } \
    EXPORTED(wrap_layout_##major, cublasLtMatrixLayoutCreate, "libcublasLt.so." #major, \
             (void **made, int type, int64_t rows, int64_t columns, int64_t leading)) \
    { \
        FIND_REAL(wrap_layout_##major, cublasLtMatrixLayoutCreate, "libcublasLt.so." #major); \
        return note_descriptor(real ? real(made, type, rows, columns, leading) : NOT_INITIALIZED, made, \
                               (struct descriptor){NULL, type, 1, rows, columns, leading}); \
    } \
    EXPORTED(wrap_attribute_##major, cublasLtMatrixLayoutSetAttribute, "libcublasLt.so." #major, \
             (void *layout, int attribute, const void *value, size_t size)) \
    { \
        FIND_REAL(wrap_attribute_##major, cublasLtMatrixLayoutSetAttribute, "libcublasLt.so." #major); \
        return note_attribute(real ? real(layout, attribute, value, size) : NOT_INITIALIZED, layout, \
                              attribute, value); \
    }

SET_UP_CALLS(12)
SET_UP_CALLS(13)
// clang-format on
