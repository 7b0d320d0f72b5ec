/* The records that are not in the file yet. It is all memory: trace_file.h does the writing.
 *
 * Callers hold the recorder's lock, except where it says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"

/* The queue's capacity. The batch that is being written may hold as much again. */
#define TRACE_QUEUE_MB 32

struct trace_piece {
    const unsigned char *bytes;
    size_t size;
};

/* What to write, in this order. Any piece may be empty. */
struct trace_batch {
    struct trace_piece records, rewritten, end;
    size_t rewritten_offset;
};

/* Begins a trace with its header. False, with errno, if there is no memory. */
bool trace_queue_begin(void);

/* `strings` is NULL or ends with NULL. Strings past TRACE_MAX_STRING are cut. False if this record
 * has filled the queue, which then has room only for a gap record that says so. */
bool trace_queue_append(enum record_type type, const void *fixed, size_t fixed_size,
                        const char *const *strings);

/* Appends a record of `size` zeros, and gives their offset in the file. They lie within one page,
 * so a kill cannot leave a rewrite half done. A rewrite replaces any that has not been written
 * yet. */
bool trace_queue_reserve(enum record_type type, size_t size, size_t *offset);
void trace_queue_rewrite(size_t offset, const void *data, size_t size);

/* Adds an end record to the next batch. It does not count in the trace's size, since it may be
 * removed again. */
void trace_queue_end(enum record_type type, struct end_record end);

/* The size of the file once all is written. */
size_t trace_queue_total_size(void);

/* Empties the queue. The batch may be read without the lock, until the next call. */
struct trace_batch trace_queue_take(void);

/* Frees the memory that a backlog took. Call it, without the lock, once the batch is written. */
void trace_queue_release(const struct trace_batch *batch);
