/* How often compiled code runs, and how to name and place it. */
#pragma once

#include "rank/rank.h"

enum {
    MAX_COMPILE_FINDINGS = 256 /* of one rule on one rank */
};

/* Each of these is a table of Series, which the caller frees. */

/* By struct compile: its runs. */
GHashTable *compiled_runs_by_version(const Timeline *timeline);

/* By a compile's entry: the runs of graphs that have an operation. */
GHashTable *compiled_pieces_by_entry(const Timeline *timeline);

/* By the function of a compile that gave up: 1 in each examined step that has it on a stack. Dynamo
 * no longer sees such a function, so its runs are not counted. */
GHashTable *compiled_eager_functions(const Timeline *timeline);

/* Interned: "Block.forward". */
const char *compiled_function_name(const struct frame *function);

/* The origin of the stack's line itself, with no operation. */
const struct origin *compiled_origin(Classifier *classifier, const struct stack *stack);

/* Whether the frame is in that folder or file of PyTorch's, such as "optim/". */
gboolean frame_is_in_pytorch(const struct frame *frame, const char *part);
