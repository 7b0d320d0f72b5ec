/* What Python code repeats outside the backward pass, in the few steps that are traced.
 *
 * A walk is a loop, or the parameters or modules that pass through one variable. Each time that it
 * starts again is a run. The owner of a run is what stays in the variables around it meanwhile:
 * the layer that is being called, or the parameter of an outer loop. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    /* Other walks are not written. One bug may be several walks, if layers reach it in several
     * ways. */
    WALK_FEWEST_OWNERS = 4,
    WALK_SHORTEST = 12,
};

/* A traced part of a step: from the step's start or a backward pass's end, to the next pass or the
 * step's end. Its walks follow it. */
struct stretch_record {
    uint32_t round;  /* counts the traced steps, from 1 */
    uint32_t passes; /* backward passes before it, in its step */
    uint32_t events; /* calls, lines and returns */
    uint32_t is_cut; /* tracing stopped before its end */
};

/* What passed through variables while a loop ran. Numbers and lists set none. */
enum walk_flag {
    WALK_SAW_MODEL = 1 << 0, /* a parameter or a module */
    WALK_SAW_TENSOR = 1 << 1,
    WALK_SAW_OBJECT = 1 << 2, /* a string, a dictionary or an instance of a class */
};

struct walk_record {
    uint32_t stack;    /* down to the line that is running all through a run */
    uint32_t function; /* a stack of one frame: the function that has the loop or the variable */
    uint32_t kind;     /* enum scan_kind */
    uint32_t flags;
    uint32_t owners; /* distinct ones */
    uint32_t runs;
    uint32_t longest;
    uint32_t distinct; /* parameters or modules, in all runs */
    uint64_t items;    /* in all runs */
    uint64_t host_allocs;
};

/* Whether it runs PyTorch's operators, each of which allocates several times. A list or a set that
 * it fills allocates only now and then. */
static inline bool walk_computes(const struct walk_record *walk)
{
    return walk->host_allocs > 4 * (uint64_t)walk->runs + walk->items / 16;
}

static_assert(sizeof(struct stretch_record) == 16, "on-disk layout");
static_assert(sizeof(struct walk_record) == 48, "on-disk layout");
