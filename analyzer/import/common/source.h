/* Reads a file or a pipe once, from its start, and unpacks it if its content is gzip or zstd. */
#pragma once

#include <glib.h>

typedef struct source Source;

/* "-" is standard input. */
Source *source_open(const char *path, GError **error);
void source_close(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_close)

/* For messages. */
const char *source_name(const Source *source);

/* The number of bytes consumed so far, counted after decompression. */
guint64 source_offset(const Source *source);

/* Returns the next bytes without consuming them, and sets `*size` to 0 at the end. They are valid
 * until the next call. The first call gives many kilobytes, unless the input is shorter. Returns
 * NULL if the input cannot be read, or if its compression is damaged or truncated. */
const guint8 *source_peek(Source *source, gsize *size, GError **error);

/* Consumes some of the bytes that source_peek returned. */
void source_skip(Source *source, gsize size);

/* Consumes exactly `size` bytes, and copies them to `out` unless it is NULL. With fewer left, the
 * input is reported as truncated. */
gboolean source_read(Source *source, void *out, guint64 size, GError **error);
