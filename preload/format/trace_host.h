/* Where the training thread's time goes. As in trace_format.h, every number here is on disk.
 *
 * The training thread is the one that calls backward() and the optimizer. While it waits for one of
 * autograd's threads to run its backward pass, that thread stands for it. */
#pragma once

#include "format/trace_format.h"

/* Each moment is in one part, and where they nest the innermost counts. */
enum host_part {
    HOST_RUNNING = 0, /* all that is in no other part */
    HOST_INPUT = 1,
    HOST_GC = 2,
    HOST_COMPILE = 3,
    HOST_GPU = 4,
    HOST_RANKS = 5,
    HOST_STAND_IN = 6, /* the null device does a GPU's work. It is no part of the host's step. */
    /* Only a stack tells what a block waits for. So the recorder leaves a block's time in the part
     * around it, and writes a span. */
    HOST_BLOCKED = 7,
    HOST_PART_COUNT
};

/* The time in each part since the previous such record. It precedes each event that may end a step.
 * Running and blocks have no entry, so part p is at p - 1. */
struct host_time_record {
    uint64_t part_ns[HOST_STAND_IN];
};

enum span_cause {
    SPAN_LOADER = 1,     /* a DataLoader's iterator is asked for a batch */
    SPAN_COLLECTION = 2, /* of all generations */
    SPAN_SAMPLE = 3,     /* the thread was seen running there. The duration is an estimate. */
    /* The others are blocks. */
    SPAN_SLEEP = 4,
    SPAN_FILE = 5,
    SPAN_SOCKET = 6, /* or a pipe */
    SPAN_LOCK = 7,   /* or a queue, an event or another thread's end */
    SPAN_GIL = 8,
    SPAN_CHILD = 9, /* another process's end */
    SPAN_CAUSE_COUNT
};

enum span_flag {
    /* The job asked for it, so it happens however fast the machine is: gc.collect(), a sleep, an
     * fsync, a socket's reply or a child's end. It is written however short it is. */
    SPAN_ASKED_FOR = 1 << 0,
    SPAN_AFTER_WORK = 1 << 1,   /* GPU work was queued since the thread's last wait for the GPU */
    SPAN_OTHER_THREAD = 1 << 2, /* a collection that another thread ran, which held this one up */
    /* It sums stretches at one stack since the previous host_time_record. Its time is the first's.
     */
    SPAN_SUMMED = 1 << 3,
};

enum {
    TRACE_SHORTEST_SPAN_NS = 1000 * 1000
};

/* A stretch of the training thread's time, with its stack. It says where time went that a later
 * host_time_record counts, so spans may nest, and short ones are left out. */
struct host_span_record {
    uint32_t stack;
    uint8_t part; /* that it was counted in */
    uint8_t cause;
    uint16_t flags;
    uint64_t time_ns;
    uint64_t duration_ns;
    uint64_t count; /* of the calls or samples */
    /* Bit i is set if the stack's i-th Python frame, from the innermost at 0, is asking an iterator
     * for its next item. */
    uint64_t asking_frames;
    uint64_t nested_ns; /* of the duration, what was counted in other parts */
};

static_assert(sizeof(struct host_time_record) == 48, "on-disk layout");
static_assert(sizeof(struct host_span_record) == 48, "on-disk layout");
