/* The kinds of data that a recording has. Each rule and each count names the kinds that it needs,
 * so that a report can say what was not looked for. */
#pragma once

#include "model/timeline.h"

enum evidence {
    HAS_CUDA_CALLS = 1 << 0,
    HAS_SYNCS = 1 << 1,
    HAS_ALL_WAITS = 1 << 2, /* frees and loops of queries too, and whether work came before each */
    HAS_PINNING = 1 << 3,   /* whether a copy's host memory is pinned */
    HAS_UPLOAD_CONTENTS = 1 << 4,
    HAS_GPU_TENSORS = 1 << 5,
    HAS_GPU_EVENTS = 1 << 6, /* CUDA calls, or the allocations of a memory snapshot */
    HAS_MEMORY_LEVELS = 1 << 7,
    HAS_CPU_TENSORS = 1 << 8,
    HAS_HOST_ALLOCS = 1 << 9,
    HAS_HOOKS = 1 << 10,
    HAS_COLLECTIVES = 1 << 11,
    HAS_COLLECTIVE_SIZES = 1 << 12,
    HAS_HOSTS = 1 << 13,      /* of each group's members */
    HAS_WHOLE_RUN = 1 << 14,  /* from the start, so that ranks can be compared call by call */
    HAS_COPY_SYNCS = 1 << 15, /* without its sync, a blocking copy looks like a non-blocking one */
    HAS_ALL_WORK = 1 << 16,   /* see PROCESS_SEES_ALL_WORK */
    HAS_COMPILES = 1 << 17,   /* what torch.compile did, if anything */
    HAS_OPERATORS = 1 << 18,  /* with their shapes */
    HAS_SETTINGS = 1 << 19,   /* see PROCESS_SEES_SETTINGS */
    HAS_HOST_TIME = 1 << 20,  /* every part of trace_host.h */
    HAS_INPUT_TIME = 1 << 21, /* a profile has this, and waits for the GPU, but no other part */
    HAS_WALKS = 1 << 22,      /* see PROCESS_SEES_WALKS */
    HAS_PILES = 1 << 23,      /* see trace_piles.h */
};

#define SNAPSHOT_EVIDENCE (HAS_GPU_TENSORS | HAS_GPU_EVENTS | HAS_MEMORY_LEVELS)

/* What one rank has, as sets of enum evidence. */
struct coverage {
    guint whole; /* for every event, so the run can be cleared */
    guint any;   /* for at least some, so a rule may find something */
};

/* It reads the groups that collectives_attach has given the timeline's collectives. */
struct coverage coverage_of(const Trace *trace, const Timeline *timeline);

static inline gboolean evidence_covers(guint evidence, guint needs)
{
    return (needs & ~evidence) == 0;
}

static inline gboolean trace_is_snapshot(const Trace *trace)
{
    return (trace->process.flags & PROCESS_FROM_SNAPSHOT) != 0;
}
