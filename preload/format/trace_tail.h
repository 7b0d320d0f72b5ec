/* The tail of a trace: what is kept once its events have used their share of --max-size. As in
 * trace_format.h, every number here is on disk. */
#pragma once

#include "format/trace_format.h"

/* What is kept for each step. */
enum step_count {
    STEP_SYNCS = 0, /* waits of a training thread, less those that depend on timing */
    STEP_H2D_COPIES = 1,
    STEP_D2H_COPIES = 2,
    STEP_LAUNCHES = 3,
    STEP_TENSOR_ALLOCS = 4,
    STEP_COLLECTIVES = 5,
    STEP_COUNTS
};

struct count_range {
    uint64_t sum;
    uint32_t least, most; /* in one step */
};

/* Consecutive steps. If a count's `least` equals its `most`, every step had that count. */
struct block_record {
    uint64_t first_step; /* from 0, among those that end in the tail */
    uint64_t steps;
    uint64_t duration_ns;
    struct count_range counts[STEP_COUNTS];
};

/* All of the tail's events of one sort. */
struct total_row {
    uint16_t kind;
    uint8_t flags; /* EVENT_ASYNC and EVENT_POLLED, without PROCESS_SEES_ALL_WAITS */
    /* For a collective, these three are its own, or 0 if there were too many sorts. For any other
     * event, with PROCESS_SEES_ALL_WAITS, `operation` is its enum wait_sort. */
    uint8_t operation;
    uint16_t group;
    uint16_t peer;
    uint64_t count;
    uint64_t amount;
    uint64_t duration_ns;
};

struct tail_peak {
    struct memory_record memory;
    uint64_t step; /* as first_step */
};

enum {
    TAIL_PAGE = 4096,
    TAIL_ROWS = 108,
};

/* It is rewritten in place, and lies within one page, so that a kill cannot tear it. */
struct totals_record {
    struct block_record open;   /* ignore it if a block record already has its steps */
    struct block_record latest; /* one step, which another optimizer call may still extend */
    struct tail_peak tensors, direct;
    uint64_t counted_calls[TRACE_MAX_COUNTED];
    struct total_row rows[TAIL_ROWS]; /* the unused ones are last, and have no kind */
};

static inline void block_merge(struct block_record *block, const struct block_record *next)
{
    if (block->steps == 0) {
        *block = *next;
        return;
    }
    block->steps += next->steps;
    block->duration_ns += next->duration_ns;
    for (int i = 0; i < STEP_COUNTS; i++) {
        struct count_range *range = &block->counts[i];
        range->sum += next->counts[i].sum;
        if (next->counts[i].least < range->least)
            range->least = next->counts[i].least;
        if (next->counts[i].most > range->most)
            range->most = next->counts[i].most;
    }
}

/* Whether every step of both has the same counts. */
static inline int blocks_are_one_run(const struct block_record *a, const struct block_record *b)
{
    for (int i = 0; i < STEP_COUNTS; i++)
        if (a->counts[i].least != b->counts[i].most || a->counts[i].most != b->counts[i].least ||
            a->counts[i].least != a->counts[i].most)
            return 0;
    return 1;
}

static_assert(sizeof(struct block_record) == 120, "on-disk layout");
static_assert(sizeof(struct total_row) == 32, "on-disk layout");
static_assert(sizeof(struct totals_record) == 3904, "on-disk layout");
