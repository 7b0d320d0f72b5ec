/* The forward pass as the user wrote it: one call for each operator in the source, however many
 * kernels it has, with the calls that made its inputs and those that read its result. */
#pragma once

#include "rank/rank.h"

/* What a call computes, whichever way it is spelt. The reductions are over the last dimensions,
 * unless they say otherwise. */
enum verb {
    VERB_NONE,  /* it is neither element-wise nor a reduction, or it is not the user's to change */
    VERB_OTHER, /* it is one of those, and in no formula that we know */
    VERB_COPY,  /* or a cast */
    VERB_ADD,
    VERB_SUB,
    VERB_MUL,
    VERB_DIV,
    VERB_NEG,
    VERB_SQUARE,
    VERB_CUBE,
    VERB_SQRT,
    VERB_RSQRT,
    VERB_RECIPROCAL,
    VERB_EXP,
    VERB_LOG,
    VERB_LOG1P,
    VERB_TANH,
    VERB_ERF,
    VERB_SIGMOID,
    VERB_SOFTPLUS,
    VERB_MEAN,
    VERB_VAR,
    VERB_STD,
    VERB_VAR_MEAN,
    VERB_STD_MEAN,
    VERB_LENGTH,
    VERB_SUM,
    /* These are over any dimensions but all. */
    VERB_INNER_SUM,
    VERB_MAX,
    VERB_LOGSUMEXP,
    VERB_SOFTMAX,
};

enum input_kind {
    INPUT_NONE,
    INPUT_CONSTANT, /* a number. The trace does not say which. */
    INPUT_WEIGHT,   /* one value for each channel */
    INPUT_TENSOR,
};

struct input {
    enum input_kind kind;
    struct call *maker; /* NULL unless a forward call of this step made all of it */
    const struct op *producer;
    struct tensor_place place;
    double values;
};

struct call {
    const struct op *op;
    GPtrArray *work;              /* struct op: its working calls */
    GPtrArray *backward;          /* struct op: the working calls that differentiate it */
    GPtrArray *sources, *readers; /* struct call, each once */
    guint index;                  /* in the flow */
    enum verb verb;
    struct input left, right;
    const struct tensor *largest; /* of its inputs on the GPU, or NULL */
    /* Whether its data comes from, or goes to, a product, a convolution or attention. */
    gboolean follows_product, feeds_product;
    gboolean is_unfused_norm; /* it is rms_norm, outside compiled code, and has no fused kernel */
};

/* The calls of the rank's workload, in order. Code that a checkpoint runs again is among them. */
GPtrArray *flow_new(const struct rank *rank);

/* The verb of an operator, from its name and its arguments alone. */
enum verb verb_of(const struct signature *signature);

/* Adds the call's kernels, forward and backward, to an array of struct op. */
void call_add_work(const struct call *call, GPtrArray *ops);
