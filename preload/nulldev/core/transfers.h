/* Copies and memsets. They carry marks with the bytes, and leave device memory alone inside an
 * operation that drops writes. */
#pragma once

#include <stddef.h>

void null_copy(void *to, const void *from, size_t size);
void null_set(void *start, int value, size_t size);

/* For a download of uncomputed memory that has no bytes to copy. */
void null_note_read(const char *cause);

/* If this thread has copied uncomputed memory to the host since it last asked, the cause. Otherwise
 * NULL. */
const char *null_cause_of_last_read(void);
