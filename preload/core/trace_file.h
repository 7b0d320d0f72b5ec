/* The bytes of this process's trace. Callers hold the recorder's lock.
 *
 * Functions that return bool leave the cause of a failure in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"

/* Creates a new file in `directory`, and the directory if need be. It gets its name with the
 * first flush, so that neither a kill nor a report meets a trace with nothing in it. */
bool trace_file_create(const char *directory, const char *host);

/* `strings` is NULL or ends with NULL. Strings past TRACE_MAX_STRING are cut. */
bool trace_file_append(enum record_type type, const void *fixed, size_t fixed_size,
                       const char *const *strings);

bool trace_file_flush(void);

/* With what is buffered. */
size_t trace_file_size(void);

/* Appends a record of `size` zeros that lies within one page, and says where they are. Once that is
 * flushed they may be rewritten, which a kill cannot tear. */
bool trace_file_reserve(enum record_type type, size_t size, size_t *offset);
bool trace_file_rewrite(size_t offset, const void *data, size_t size);

/* Words for the failure that has just happened. */
const char *trace_file_problem(void);

/* Drops what is buffered. In a forked child, that is the parent's to write. */
void trace_file_abandon(void);

/* Removes the last bytes, which have just been flushed. */
bool trace_file_take_back(size_t size);
