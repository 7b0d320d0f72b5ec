/* Writes one trace from what another tool recorded. Equal frames, stacks and names are written
 * once. A failure to write is kept, and reported by trace_writer_finish. */
#pragma once

#include <glib.h>

#include "format/trace_format.h"

typedef struct trace_writer TraceWriter;

/* `source` is the imported file. The trace gets `path` as its name only when it is finished. */
TraceWriter *trace_writer_new(const char *path, struct process_record process, const char *host,
                              const char *source, GError **error);

/* Ends the trace, and gives it its name. */
gboolean trace_writer_finish(TraceWriter *writer, GError **error);

/* Removes a trace that was not finished. */
void trace_writer_free(TraceWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceWriter, trace_writer_free)

/* `strings` is NULL or ends with NULL. Strings past TRACE_MAX_STRING are cut. */
void trace_writer_add(TraceWriter *writer, enum record_type type, const void *fixed, size_t size,
                      const char *const *strings);

void trace_writer_gap(TraceWriter *writer, enum gap_kind kind, const char *detail);

/* Writes a pool's memory record, and resets its peak for the next one. */
void trace_writer_memory_level(TraceWriter *writer, struct memory_record *level);

/* Each returns a frame's number. A native frame's file may be "". */
guint32 trace_writer_python_frame(TraceWriter *writer, const char *file, const char *function,
                                  guint32 line);
guint32 trace_writer_native_frame(TraceWriter *writer, const char *file, const char *function,
                                  guint32 line);
guint32 trace_writer_library_frame(TraceWriter *writer, const char *library, const char *function);
guint32 trace_writer_call_frame(TraceWriter *writer, const char *name);

/* The stack of `frame` under `caller`, which may be 0. A stack that is as deep as a trace allows is
 * returned as it is. */
guint32 trace_writer_push(TraceWriter *writer, guint32 caller, guint32 frame);

guint32 trace_writer_gpu_name(TraceWriter *writer, const char *name);
guint32 trace_writer_signature(TraceWriter *writer, const char *name, const char *overload,
                               const char *json);
