/* What piles up on the host. As in trace_format.h, every number here is on disk.
 *
 * A pile is the things of one kind that the training threads made, and that outlived the step after
 * their own. It holds only those of the steps that the recorder watched, which is every step while
 * the pile grows. */
#pragma once

#include "format/trace_format.h"

enum pile_kind {
    PILE_HOOKS = 0,   /* added to an object that still had a hook from an earlier step */
    PILE_NODES = 1,   /* of autograd's graphs */
    PILE_TENSORS = 2, /* the memory of CPU tensors */
    PILE_ARRAYS = 3,  /* the memory of NumPy's arrays */
    PILE_KIND_COUNT
};

enum {
    TRACE_SMALLEST_PILED_BLOCK = 256 /* smaller tensors and arrays are left out */
};

enum pile_flag {
    PILE_SEARCHED = 1 << 0, /* the things that have just joined it have stacks */
    PILE_FULL = 1 << 1,     /* the recorder had no room for more */
};

/* A whole pile, or its part from one stack. It follows the end of a step in which that changed. */
struct pile_record {
    uint32_t stack; /* 0 for the whole pile */
    uint8_t kind;
    uint8_t flags; /* of the whole pile */
    /* Of the whole pile: things that ended since its last record, and were made in a step that was
     * not watched. It stops at its largest value. */
    uint16_t old_ends;
    uint32_t count;
    uint32_t order; /* of a part: how many things its step had made before the stack's latest */
    uint64_t bytes;
};

static_assert(sizeof(struct pile_record) == 24, "on-disk layout");
