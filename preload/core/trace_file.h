/* The bytes of this process's trace. Callers hold the recorder's lock.
 *
 * Functions that return bool leave the cause of a failure in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"

/* Creates a new file in `directory`, and the directory if need be. */
bool trace_file_create(const char *directory, const char *host);

/* `strings` is NULL or ends with NULL. Strings past TRACE_MAX_STRING are cut. */
bool trace_file_append(enum record_type type, const void *fixed, size_t fixed_size,
                       const char *const *strings);

bool trace_file_flush(void);

/* Drops what is buffered. In a forked child, that is the parent's to write. */
void trace_file_abandon(void);

/* Removes the last bytes, which have just been flushed. */
bool trace_file_take_back(size_t size);
