/* The trace file, shared by the recorder and the analyzer. docs/trace-format.md describes it.
 *
 * Every number here is on disk: append, never renumber. Readers skip record types that they do
 * not know and zero-extend short records, so adding either needs no new version. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define TRACE_MAGIC "STALLTRC"
#define TRACE_SUFFIX ".trace"

enum {
    TRACE_VERSION = 1,
    TRACE_MAX_STRING = 4096, /* with its terminator */
    TRACE_MAX_STRINGS = 4,
    TRACE_MAX_NATIVE_FRAMES = 1024,
    TRACE_MAX_PYTHON_FRAMES = 256,
    TRACE_MAX_DEPTH = 1 + TRACE_MAX_NATIVE_FRAMES + TRACE_MAX_PYTHON_FRAMES,
    /* The size up to which CUDA stages a pageable copy without waiting. Larger ones are hashed. */
    TRACE_LARGE_COPY = 64 * 1024,
    TRACE_SMALLEST_HASHED_COPY = 32, /* in examined steps */
};

struct trace_header {
    char magic[8];
    uint32_t version;
    uint32_t size; /* records start here */
};

/* Followed by `fixed_size` bytes of the type's struct, then its NUL-terminated strings. */
struct record_header {
    uint16_t size; /* this header included */
    uint8_t type;
    uint8_t fixed_size;
};

/* Modules, frames and stacks are each numbered from 1 in file order; 0 means none. */
enum record_type {
    RECORD_PROCESS = 1, /* host, working directory, program, --step-at */
    RECORD_MODULE = 2,  /* no struct; path, identity */
    RECORD_NATIVE_FRAME = 3,
    RECORD_PYTHON_FRAME = 4, /* file, function */
    RECORD_CALL_FRAME = 5,   /* no struct; the intercepted function, innermost in its stack */
    RECORD_STACK = 6,
    RECORD_EVENT = 7,
    RECORD_TALLY = 8,
    RECORD_GAP = 9, /* detail */
    RECORD_END = 10,
};

enum process_flag {
    PROCESS_NULL_DEVICE = 1 << 0,
};

struct process_record {
    uint64_t start_unix_ns;
    uint32_t pid;
    int32_t rank; /* -1 without a launcher */
    uint32_t flags;
    uint32_t reserved;
};

struct native_frame_record {
    uint64_t address; /* a return address, less the module's load bias */
    uint32_t module;
    uint32_t reserved;
};

struct python_frame_record {
    uint32_t line;
};

struct stack_record {
    uint32_t frame;
    uint32_t caller; /* an earlier stack */
};

enum event_kind {
    EVENT_COPY_H2D = 1,
    EVENT_COPY_D2H = 2,
    EVENT_COPY_D2D = 3,
    EVENT_COPY_H2H = 4,
    EVENT_COPY_UNKNOWN = 5,
    EVENT_SYNC_STREAM = 6,
    EVENT_SYNC_DEVICE = 7,
    EVENT_SYNC_EVENT = 8,
    EVENT_LAUNCH = 9,
    EVENT_MEMSET = 10,
    EVENT_DEVICE_ALLOC = 11,
    EVENT_DEVICE_FREE = 12,
    EVENT_POOL_ALLOC = 13,
    EVENT_POOL_FREE = 14,
    EVENT_PINNED_ALLOC = 15,
    EVENT_PINNED_FREE = 16,
    EVENT_TENSOR_ALLOC = 17,
    EVENT_CAPTURE_BEGIN = 18,
    EVENT_CAPTURE_END = 19,
    EVENT_CAPTURED_CALL = 20, /* added to a graph, not run */
    EVENT_DEVICE_QUERY = 21,
    EVENT_FAILED_CALL = 22,    /* amount: the CUDA error */
    EVENT_BACKWARD_BEGIN = 23, /* outermost passes only */
    EVENT_BACKWARD_END = 24,   /* amount: gradients accumulated */
    EVENT_OPTIMIZER_END = 25,
    EVENT_NAMED_STEP_END = 26,
    EVENT_KIND_COUNT
};

enum event_flag {
    EVENT_ASYNC = 1 << 0,
    EVENT_PAGEABLE = 1 << 1,
    /* Stream sync: the thread's previous call was an async host copy on that stream.
     * Event sync: the event marks such a copy, and the GPU was given more work since. */
    EVENT_AWAITS_COPY = 1 << 2,
    EVENT_ALL_ZEROS = 1 << 3, /* the hashed sample */
};

/* Trailing zero bytes are not written, so the fields that most events lack come last. */
struct event_record {
    uint32_t stack;
    uint32_t thread;
    uint16_t kind;
    uint16_t flags;
    uint32_t reserved;
    uint64_t amount;  /* bytes, unless the kind says otherwise */
    uint64_t time_ns; /* since the process started */
    uint64_t duration_ns;
    uint64_t host_address; /* this and the hashes: uploads only */
    uint64_t sample_hash;
    uint64_t dense_hash; /* examined steps only */
};

/* Frequent events that got no record of their own since the previous tally of their kind. */
struct tally_record {
    uint32_t kind;
    uint32_t count;
    uint64_t amount;
};

/* Something that the recorder could not see. */
enum gap_kind {
    GAP_NO_CUDA_CALLS = 1,
    GAP_UNKNOWN_PYTHON = 2,
    GAP_NO_NATIVE_STACKS = 3,
    GAP_HOOK_POINT = 4,
    GAP_NULL_DEVICE_CALL = 5,
    GAP_STEP_AT = 6,
    GAP_HOST_MEMORY = 7,
    GAP_KIND_COUNT
};

struct gap_record {
    uint32_t kind;
};

struct end_record {
    int32_t exit_status;
};

static_assert(sizeof(struct trace_header) == 16, "on-disk layout");
static_assert(sizeof(struct record_header) == 4, "on-disk layout");
static_assert(sizeof(struct process_record) == 24, "on-disk layout");
static_assert(sizeof(struct native_frame_record) == 16, "on-disk layout");
static_assert(sizeof(struct event_record) == 64, "on-disk layout");
static_assert(sizeof(struct tally_record) == 16, "on-disk layout");
