/* The operators that queued GPU work. As in trace_format.h, every number here is on disk.
 *
 * A signature is an operator with the shapes and values of its arguments, which all calls like it
 * share. Its strings are the name ("aten::addmm"), the overload ("out", or empty) and a JSON text,
 * [[arguments], [results]], which is empty if they are not known. Each value in it is one of:
 *
 *   null                                      None, or a kind of value that is not kept
 *   a number, a string, an array of values    a bool is 0 or 1, and a dtype is its number
 *   {"t": 6, "n": [8, 32], "s": [32, 1]}      a tensor's c10::ScalarType, sizes and strides
 *   {"t": 6, "n": [81920], "count": 80}       a long list of tensors, with the sum of their sizes
 *
 * A tensor may lack "s". One that is not on a GPU has "host": 1. Its type is 255 if that is not
 * known. */
#pragma once

#include <stdbool.h>

#include "format/trace_format.h"

enum {
    TRACE_MAX_PLACES = 28,
    TRACE_LONGEST_TENSOR_LIST = 8,
    TRACE_LONGEST_LIST = 16, /* of other values; a longer one is null */
};

/* The overload of a Triton kernel, which is an operator with the kernel's name. Its arguments are
 * the tensors that it reads, and its results are those that it writes. If it has no results, that
 * is not known, and its arguments are all of its tensors. */
#define OVERLOAD_COMPILED "triton"

/* A product that cuBLAS or cuBLASLt was asked for. Its arguments are numbers, in this order. The
 * matrices are column-major, so PyTorch's rows are `n`. */
#define OPERATOR_CUBLAS_PRODUCT "cublas::product"
enum cublas_argument {
    CUBLAS_ARGUMENT_BATCH,
    CUBLAS_ARGUMENT_M,
    CUBLAS_ARGUMENT_N,
    CUBLAS_ARGUMENT_K,
    CUBLAS_ARGUMENT_LDA,
    CUBLAS_ARGUMENT_LDB,
    CUBLAS_ARGUMENT_LDC,
    CUBLAS_ARGUMENT_ARITHMETIC,
    CUBLAS_ARGUMENT_COUNT
};

/* What a product's values are multiplied as. */
enum arithmetic {
    ARITHMETIC_UNKNOWN = 0,
    ARITHMETIC_FLOAT64 = 1,
    ARITHMETIC_FLOAT32 = 2,
    ARITHMETIC_TF32 = 3, /* or another way to use tensor cores for float32 values */
    ARITHMETIC_FLOAT16 = 4,
    ARITHMETIC_BFLOAT16 = 5,
    ARITHMETIC_NARROW = 6, /* 8 bits or fewer */
    ARITHMETIC_COUNT
};

enum operator_flag {
    OPERATOR_GRAD_ENABLED = 1 << 1,
    OPERATOR_IN_BACKWARD = 1 << 2, /* for a replay, whose events have the phase of its launch */
};

/* Where a tensor is. Zeros if that is not known. */
struct tensor_place {
    uint32_t storage; /* its storage's address, in units of 512 bytes. Views share it. */
    uint32_t offset;  /* in values */
};

/* One call. It is written when the call ends, so it follows the calls that it made. */
struct operator_record {
    uint32_t signature;
    uint32_t thread;
    uint32_t work; /* it queued this many of its thread's latest events: see trace_is_work */
    uint16_t flags;
    uint16_t arithmetic;  /* if the writer knows it, and no cuBLAS product inside says it */
    uint32_t node;        /* a key for the autograd node that it makes, or 0 */
    uint32_t backward_of; /* the key of the node whose backward function it is in, or 0 */
    struct tensor_place places[TRACE_MAX_PLACES]; /* of the signature's tensors, in order */
};

/* Whether the event counts in an operator's `work`. */
static inline bool trace_is_work(const struct event_record *event)
{
    return (event->kind >= EVENT_COPY_H2D && event->kind <= EVENT_COPY_UNKNOWN) ||
           event->kind == EVENT_LAUNCH || event->kind == EVENT_MEMSET;
}

static_assert(sizeof(struct operator_record) == 248, "on-disk layout");
