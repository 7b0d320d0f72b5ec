/* What the GPU itself did, from CUPTI or from an imported profile. As in trace_format.h, every
 * number here is on disk. Times are on the clock of the trace's events.
 *
 * These records may come in any order, and long after the events of the same moment. */
#pragma once

#include "format/trace_format.h"

enum gpu_work_kind {
    GPU_KERNEL = 1,
    GPU_COPY_H2D = 2,
    GPU_COPY_D2H = 3,
    GPU_COPY_D2D = 4,
    GPU_MEMSET = 5,
    GPU_WORK_KIND_COUNT
};

enum gpu_work_flag {
    /* Queued by a call that interposition does not see, so it is in no event or tally. */
    GPU_WORK_UNSEEN = 1 << 0,
    GPU_WORK_PAGEABLE = 1 << 1,
    GPU_WORK_GRAPH = 1 << 2,   /* a profile says that a graph's launch queued it */
    GPU_WORK_UNTIMED = 1 << 3, /* only `queued_ns` is known, and its window does not count it */
};

struct gpu_work_record {
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t queued_ns; /* when the host's call for it began; 0 if that is not known */
    uint32_t thread;    /* that made the call, or 0 */
    uint32_t name;      /* a kernel's, or 0 */
    uint32_t stream;
    uint8_t kind;
    uint8_t flags;
    uint16_t device;
    uint32_t stack; /* of the call. 0 in a recording, where taking it would add idle time */
    /* The place of its call among the window's launches that interposition saw, from 1; or 0. */
    uint32_t launch;
    uint64_t bytes;
};

/* A span of time in which all queued work has a record, except for what is counted here. It is
 * written after that work. In a recording it runs from one step's end to another's, and the work of
 * the steps on each side is in the trace too. */
struct gpu_window_record {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint32_t dropped;    /* records that CUPTI had no room for */
    uint32_t unfinished; /* records that came without their times */
};

static_assert(sizeof(struct gpu_work_record) == 56, "on-disk layout");
static_assert(sizeof(struct gpu_window_record) == 24, "on-disk layout");
