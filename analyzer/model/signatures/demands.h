/* What an operator asks of the GPU: arithmetic, and bytes to read and write. */
#pragma once

#include "model/signatures/signature.h"

/* Fills in the signature from `kind` on, and says which tensors are read and written. */
void signature_find_demands(struct signature *signature);

/* The arguments of a product, a convolution or attention, whichever form of it the signature is.
 * They are NULL only in a signature of another kind. */
struct factors {
    const struct tensor *left, *right; /* the input and the weight; the queries and the keys */
};

struct factors signature_factors(const struct signature *signature);

/* A convolution's arguments, counted from its weight. The forward one has a bias where the backward
 * one has that bias's size. */
enum convolution_argument {
    CONVOLUTION_STRIDE = 2,
    CONVOLUTION_PADDING,
    CONVOLUTION_DILATION,
    CONVOLUTION_TRANSPOSED,
    CONVOLUTION_OUTPUT_PADDING,
    CONVOLUTION_GROUPS,
    CONVOLUTION_GRADIENTS, /* backward: whether the input's and the weight's are wanted */
};

const struct argument *convolution_argument(const struct signature *signature,
                                            enum convolution_argument which);

/* Whether it is the form of a convolution that has allow_tf32, and that is false. */
gboolean convolution_forbids_tf32(const struct signature *signature);
