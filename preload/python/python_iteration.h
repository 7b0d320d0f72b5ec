/* Which Python frames are asking an iterator for its next item. No GIL, no allocation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "python/python_layout.h"

enum {
    PYTHON_ASKING_FRAMES = 64 /* the bits of a mask */
};

enum iteration_role {
    ITERATION_NONE = 0,
    ITERATION_SOURCE,     /* a generator function or a __next__ */
    ITERATION_EXPRESSION, /* a generator expression */
    ITERATION_CONTEXT,    /* __enter__ or __exit__, which may drive a contextmanager's generator */
};

enum iteration_role python_iteration_role(const struct python_layout *layout, const char *code);

struct iteration_frame {
    enum iteration_role role;
    uint8_t opcode;  /* at the frame's position */
    bool is_inlined; /* as in struct python_call */
};

/* Returns the `asking_frames` of a host_span_record. `frames` are innermost first. */
uint64_t python_asking_mask(const struct python_layout *layout,
                            const struct iteration_frame *frames, size_t count);

/* The same for the calling thread. */
uint64_t python_asking_frames(void);
