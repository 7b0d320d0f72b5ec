/* What a trace says of the PyTorch profiler trace that it was imported from. As in trace_format.h,
 * every number and name here is on disk. */
#pragma once

#include "format/trace_format.h"

/* The library name of an imported native frame that is not a C function. */
#define LIBRARY_OPERATOR "operator"
#define LIBRARY_ANNOTATION "annotation" /* a range of record_function */
#define LIBRARY_BUILTIN "built-in"      /* a C function or a module, as Python called it */
#define LIBRARY_INFERRED "inferred"     /* not in the profile, but inferred from its operators */

/* The prefix of an operator that runs an autograd node. The node's name follows it. */
#define OPERATOR_NODE "autograd::engine::evaluate_function: "

#define FRAME_FORWARD_PASS "forward pass"
#define FRAME_BACKWARD_PASS "backward pass"
#define FRAME_CLIPPING "gradient clipping"
#define FRAME_OUTSIDE "outside any operator"
#define FRAME_DDP_TIMER "DDP's own timer"
#define FRAME_PROFILER_END "the profiler's end"

/* A profile holds only what it was asked for. */
enum profile_flag {
    PROFILE_HAS_CUDA_CALLS = 1 << 0,
    PROFILE_HAS_OPERATORS = 1 << 1,
    PROFILE_HAS_PYTHON = 1 << 2,
    PROFILE_HAS_CALL_LINES = 1 << 3, /* else a Python frame's line is its function's first */
    PROFILE_HAS_MEMORY = 1 << 4,
    PROFILE_LACKS_COLLECTIVE_SIZES = 1 << 5,
    PROFILE_LACKS_COPIES = 1 << 6, /* the direction of some is not known */
    /* Sync calls were left out. A download that is known to block is not marked EVENT_ASYNC. */
    PROFILE_LACKS_SYNCS = 1 << 7,
    PROFILE_LACKS_PINNING = 1 << 8,       /* no copy is marked EVENT_PAGEABLE */
    PROFILE_LACKS_MEMORY_LEVELS = 1 << 9, /* it has the sizes of blocks, and no more */
    PROFILE_HAS_EXACT_LINES = 1 << 10,    /* also for what is no call, such as `if x` */
    PROFILE_HAS_LOADER = 1 << 11,         /* its training thread asks a DataLoader for batches */
};

struct profile_record {
    uint32_t flags;
    uint32_t warm_up_steps; /* that may be partial, or the run's first */
};
