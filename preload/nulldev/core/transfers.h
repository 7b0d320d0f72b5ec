/* Copies and memsets, which carry marks along, and obey the operation that they are made in. */
#pragma once

#include <stddef.h>

void null_copy(void *to, const void *from, size_t size);
void null_set(void *start, int value, size_t size);

/* For a download of uncomputed memory that has no bytes to copy. */
void null_note_read(const char *cause);

/* Why what this thread has copied to the host since it last asked was not computed, or NULL. */
const char *null_cause_of_last_read(void);
