/* Takes facts out of Dynamo's messages. Those quote the job's values, which a trace must not hold,
 * so only what is known to be a name is kept. These are pure functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_compile.h"

enum {
    DYNAMO_TEXT_SIZE = 256
};

/* Reads "3/1" from the start of `size` bytes. All zeros if that is not there. */
struct compile_id dynamo_text_id(const char *text, size_t size);

struct guard_text {
    struct compile_id id;
    char check[DYNAMO_TEXT_SIZE];
    uint64_t expected; /* a hash of the check with its values. It must not be written. */
};

/* From the reason for a recompile, such as "0/1: self.calls == 1  # the line". */
void dynamo_text_guard(const char *reason, struct guard_text *guard);

struct text_frame {
    char file[TRACE_MAX_STRING / 4];
    char function[DYNAMO_TEXT_SIZE];
    uint32_t line;
};

/* Reads the next frame of a traceback in `text`. Returns what follows it, or NULL if none is left.
 */
const char *dynamo_text_frame(const char *text, struct text_frame *frame);

/* The strings of a graph_break_record. */
struct break_text {
    char kind[DYNAMO_TEXT_SIZE];
    char callee[DYNAMO_TEXT_SIZE];
    char home[TRACE_MAX_STRING / 4];
};

void dynamo_text_break(const char *message, struct break_text *text);
