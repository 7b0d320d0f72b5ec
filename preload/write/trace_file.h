/* Every call that the recorder makes on its trace's file. Any of them may block for good, so only
 * the writer calls this, and never with the recorder's lock. */
#pragma once

#include <stdbool.h>

#include "write/trace_queue.h"

/* Chooses the name of a new trace, and makes no call on the file system. `directory` must last.
 * False, with errno, if the name is too long. */
bool trace_file_begin(const char *directory, const char *host);

/* Whether trace_file_write would do anything. Even an empty batch removes the previous batch's end
 * record. */
bool trace_file_is_changed_by(const struct trace_batch *batch);

/* The first batch creates the file, and the directory if need be. The file gets its final name only
 * after that write, so that neither a kill nor a report can find an empty trace. Returns NULL, or
 * the reason for a failure. */
const char *trace_file_write(const struct trace_batch *batch);

/* The next write opens it again. */
void trace_file_close(void);

/* For a forked child that was not handed the descriptor. */
void trace_file_forget_descriptor(void);
