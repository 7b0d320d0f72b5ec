/* Copies and memsets. They carry marks with the bytes, and leave device memory alone inside an
 * operation that drops writes. */
#pragma once

#include <stddef.h>

void null_copy(void *to, const void *from, size_t size);
void null_set(void *start, int value, size_t size);

/* The same, for a stream. If that is being captured, each replay does it instead. */
void null_queue_copy(void *to, const void *from, size_t size, const void *stream);
void null_queue_set(void *start, int value, size_t size, const void *stream);

/* Marks the output of a library's call, whose stream is not known. With a NULL `start` the output
 * is not known either, and may be any tensor that nothing has written yet. */
void null_queue_mark(const void *start, size_t size, const char *cause);

/* If this thread has copied uncomputed memory to the host since it last asked, the cause. Otherwise
 * NULL. */
const char *null_cause_of_last_read(void);
