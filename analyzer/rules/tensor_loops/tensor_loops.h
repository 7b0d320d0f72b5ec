/* Loops outside the backward pass that do the same to each of many tensors which outlive the step,
 * such as parameters, their gradients and an optimizer's state. */
#pragma once

#include "rank/rank.h"

/* What a call does with such tensors. */
enum tensor_use {
    USE_READS_GRADIENT = 1 << 0,
    USE_WRITES_GRADIENT = 1 << 1,
    USE_WRITES_WEIGHT = 1 << 2, /* a tensor that this step's forward pass read */
    USE_READS_OTHER = 1 << 3,   /* one that is not a gradient, and that it does not write */
};

/* A working call, and the lasting tensor that it is about. */
struct tensor_call {
    const struct op *op;
    guint64 tensor; /* a key, or 0 if it has only scalars and new tensors */
    double bytes;   /* of that tensor */
    guint64 scalar; /* the same key, if all that it reads are tensors of one value */
    guint uses;
    gboolean is_in_place; /* on that tensor itself, and not on something made from it */
    gboolean is_gradient; /* what it wrote is one */
    gboolean ends_loops;  /* it is the model's work, or not the user's to change */
};

/* A struct tensor_call for each call of the workload, in a new array. */
struct tensor_call *tensor_calls_new(const struct rank *rank);

/* One run of a loop. */
struct tensor_loop {
    GPtrArray *ops; /* struct op: its kernels, in order */
    guint tensors;
    double bytes; /* of those tensors together */
    guint uses;
    gboolean waits; /* for the GPU, in most of its trips */
};

/* An array of struct tensor_loop, in order, which frees what they hold. */
GArray *tensor_loops_find(const struct rank *rank);
