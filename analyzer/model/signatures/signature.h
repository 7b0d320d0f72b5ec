/* An operator with the shapes and values of its arguments, and what that much says of its work. */
#pragma once

#include "trace/trace.h"

/* c10::ScalarType. Other numbers occur too. */
enum dtype {
    DTYPE_UINT8 = 0,
    DTYPE_INT8 = 1,
    DTYPE_INT16 = 2,
    DTYPE_INT32 = 3,
    DTYPE_INT64 = 4,
    DTYPE_FLOAT16 = 5,
    DTYPE_FLOAT32 = 6,
    DTYPE_FLOAT64 = 7,
    DTYPE_COMPLEX32 = 8,
    DTYPE_COMPLEX64 = 9,
    DTYPE_COMPLEX128 = 10,
    DTYPE_BOOL = 11,
    DTYPE_BFLOAT16 = 15,
    DTYPE_FLOAT8 = 24,   /* one of several */
    DTYPE_UNKNOWN = 255, /* a profile does not say */
};

enum {
    MAX_DIMENSIONS = 8, /* a tensor with more is kept as one with a single dimension */
};

/* Sizes and strides are from 0 to 2^31 and 2^53, whatever a file says. */
struct tensor {
    enum dtype type;
    guint dimensions;
    gint64 sizes[MAX_DIMENSIONS], strides[MAX_DIMENSIONS];
    gboolean has_strides; /* an old profile lacks them */
    gboolean is_on_host;  /* such as a Python number that PyTorch wrapped */
    guint count;          /* 1, or the length of the long list that it stands for */
    double values;
    gboolean is_read, is_written; /* by the operator */
};

enum argument_kind {
    ARGUMENT_NONE,
    ARGUMENT_NUMBER, /* a bool too */
    ARGUMENT_TEXT,
    ARGUMENT_NUMBERS,
    ARGUMENT_TENSOR,
    ARGUMENT_TENSORS,
};

struct argument {
    enum argument_kind kind;
    double number;
    const char *text; /* interned */
    guint length;     /* of `numbers`, or of the tensors from `first_tensor` on */
    gint64 numbers[MAX_DIMENSIONS];
    guint first_tensor;
};

enum op_kind {
    OP_OTHER,
    OP_PRODUCT,     /* of matrices or vectors */
    OP_CONVOLUTION, /* or its backward pass */
    OP_ATTENTION,   /* a fused kernel, or its backward pass */
};

/* `batch` products of an m by k matrix and a k by n one. For a convolution, the forward product
 * that it amounts to: `batch` is the groups, m the output's positions, and n its channels in a
 * group. For attention, that of the queries and the keys. */
struct product {
    double batch, m, n, k;
};

struct signature {
    const char *name;       /* interned, and without "aten::": "addmm", "mul_", "cublas::product" */
    const char *plain_name; /* the same, without the underscore of an in-place form */
    gboolean is_aten;
    const char *overload; /* interned: "Tensor", "out", "" */
    GArray *arguments;    /* struct argument, in the order of PyTorch's schema */
    GArray *tensors;      /* struct tensor: those of the arguments, and then the results */
    guint first_result;   /* in `tensors`. An imported profile has few results. */
    gboolean is_compiled; /* a Triton kernel, and not one of PyTorch's operators */

    enum op_kind kind;
    struct product product;     /* zeros for OP_OTHER */
    enum arithmetic arithmetic; /* as far as the arguments say: float32 values may be TF32 */
    double flops;               /* as FlopCounterMode counts them, so 0 for OP_OTHER */
    double bytes_read, bytes_written;
};

/* A text that cannot be read gives a signature with no arguments. */
struct signature *signature_new(const struct trace_signature *raw);
void signature_free(struct signature *signature);

/* One of kind ARGUMENT_NONE if there are not that many. */
const struct argument *signature_argument(const struct signature *signature, guint index);

/* NULL unless that argument is a tensor. */
const struct tensor *signature_input(const struct signature *signature, guint index);

/* The first result, or NULL. */
const struct tensor *signature_result(const struct signature *signature);

static inline struct tensor *signature_tensor(const struct signature *signature, guint index)
{
    return &g_array_index(signature->tensors, struct tensor, index);
}

/* The size of a dimension, which counts from the last if it is negative. 1 if there is none. */
gint64 tensor_size(const struct tensor *tensor, int dimension);

/* The memory that it covers. A dimension that is only broadcast adds none. */
double tensor_bytes(const struct tensor *tensor);

guint dtype_size(enum dtype type);
gboolean dtype_is_float(enum dtype type);

/* "bfloat16". Only the usual floating-point types have a name. */
const char *dtype_name(enum dtype type);

static inline gboolean arithmetic_is_16_bits(enum arithmetic arithmetic)
{
    return arithmetic == ARITHMETIC_FLOAT16 || arithmetic == ARITHMETIC_BFLOAT16;
}

/* "float32", "TF32" */
const char *arithmetic_name(enum arithmetic arithmetic);
