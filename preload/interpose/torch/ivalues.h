/* Reads c10::IValue, which is how PyTorch boxes an operator's arguments and results. Any thread,
 * inside the recorder. */
#pragma once

#include "track/operators/draft.h"

struct ivalue {
    union {
        int64_t integer;
        double real;
        bool truth;
        const void *object;
    };
    uint32_t tag;
};

/* Learns this PyTorch's layout. The others may be called only if it returns true. */
bool ivalues_are_readable(void);

void ivalues_add_to(struct operator_draft *draft, const struct ivalue *values, size_t count);

/* The host allocations that PyTorch made to box them. */
unsigned ivalues_allocations(const struct ivalue *values, size_t count);
