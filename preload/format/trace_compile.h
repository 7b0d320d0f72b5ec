/* What torch.compile did. As in trace_format.h, every number here is on disk.
 *
 * Dynamo compiles one Python function at a time, and may compile it several times. It numbers the
 * functions, and each one's versions, from 0. A version has guards, which say what it assumed. */
#pragma once

#include <string.h>

#include "format/trace_format.h"

enum {
    TRACE_MAX_GUARDS = 256, /* of one compile */
    TRACE_HASHED_CODE = 32, /* characters of a line */
};

struct compile_id {
    uint32_t function; /* Dynamo's number plus 1, or 0 if it is not known */
    uint32_t version;
};

enum compile_outcome {
    /* No function was traced. Work that an earlier compile put off was done: compiling a backward
     * pass, tuning a kernel, or recording a CUDA graph. Only the times and the stack are set. */
    COMPILE_DEFERRED_WORK = 0,
    COMPILE_DONE = 1,
    COMPILE_NOTHING_TO_DO = 2, /* the function has no operation on tensors */
    COMPILE_GAVE_UP = 3,       /* the function runs eagerly; a break follows that says why */
    COMPILE_HIT_LIMIT = 4,     /* it has too many versions, so it runs eagerly where none fits */
};

/* It is written when the compile ends. Its guards and breaks follow it. */
struct compile_record {
    uint64_t time_ns; /* of its beginning */
    uint64_t duration_ns;
    uint32_t stack;    /* of the thread that compiled */
    uint32_t function; /* a stack of one frame: its first line */
    struct compile_id id;
    uint32_t outcome;
    uint32_t operations; /* in its graph */
    /* If the function is a method of the process's first optimizer: the stack that made that. */
    uint32_t optimizer;
    uint32_t reserved;
};

/* Why an earlier version of the function did not fit. Its string is Dynamo's, with no values:
 * "self.calls == <int>", "tensor x size mismatch at index 0". */
struct failed_guard_record {
    uint32_t compile;
    uint32_t version;
    uint32_t expected; /* equal in two guards only if they expected the same value */
    uint32_t use;      /* the calls from the function to the line that needed the guard, or 0 */
};

/* Its strings are Dynamo's name for the kind of break, the function that could not be called, and
 * that function's module or file. The last two may be empty. */
struct graph_break_record {
    uint32_t compile;
    uint32_t place; /* the calls from the compiled function to the line that broke */
    uint32_t flags;
};

enum graph_break_flag {
    /* Dynamo could not resume after the break. It went back to `place`, an earlier line of the same
     * function, and the rest runs eagerly. */
    BREAK_WENT_BACK = 1 << 0,
};

/* Runs of a version since its previous tally. */
struct compiled_runs_record {
    struct compile_id id;
    uint64_t runs;
};

/* Where a file that Inductor generated comes from, from this line up to the next record's. Its
 * string is the file's path, or is empty if that is the previous record's. A file's lines are in
 * order. */
struct generated_line_record {
    uint32_t first_line;
    uint32_t source; /* the calls from the compiled function to the line, or 0 */
    /* trace_hash_code over those lines, outermost first. Inductor's cache keeps line numbers from
     * before a file was edited, so they hold only if this still fits. */
    uint32_t code;
};

/* Adds the start of a source line to a hash. It stops before anything that may be blanked as a
 * secret, or joined with the next line. */
static inline uint32_t trace_hash_code(uint32_t hash, const char *line)
{
    line += strspn(line, " \t");
    for (size_t length = strcspn(line, "\"'#([{\\\n"), i = 0; i < length && i < TRACE_HASHED_CODE;
         i++)
        hash = line[i] == ' ' ? hash : hash * 31 + (unsigned char)line[i];
    return hash * 31 + 1;
}

static_assert(sizeof(struct generated_line_record) == 12, "on-disk layout");
static_assert(sizeof(struct compile_record) == 48, "on-disk layout");
static_assert(sizeof(struct failed_guard_record) == 16, "on-disk layout");
static_assert(sizeof(struct graph_break_record) == 12, "on-disk layout");
static_assert(sizeof(struct compiled_runs_record) == 16, "on-disk layout");
