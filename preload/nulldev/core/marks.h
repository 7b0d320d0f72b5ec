/* Marks the device memory that does not hold what a GPU would have computed, and says why.
 * Thread-safe. Marks belong to address ranges, so they follow views, storages and collectives with
 * no help from PyTorch.
 *
 * A cause is a string that lives for ever, and ends the sentence "It comes from ...". Nothing is
 * marked while values are zeros, since nothing is computed then. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Two marks that the null device gives to new tensors. */
extern const char null_unwritten[]; /* from torch.empty; harmless unless a kernel fills it */
extern const char null_pending[];   /* made inside an operation that has not finished yet */

bool null_tracks_values(void);

/* Makes a cause. Equal texts give the same pointer. */
const char *null_cause(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A NULL cause clears the marks: the memory is computed. */
void null_mark(const void *start, size_t size, const char *cause);

/* For a write that leaves gaps: clears those two marks, and keeps any real cause. */
void null_mark_partly_written(const void *start, size_t size);

/* For a kernel whose outputs are not known: they may be any tensor that nothing has written yet. */
void null_mark_all_unwritten(const char *cause);

void null_copy_marks(const void *to, const void *from, size_t size);

/* The cause of a mark in the range, or NULL if all of it is computed or unwritten. null_pending is
 * returned only if there is no other cause. */
const char *null_cause_of(const void *start, size_t size);

/* Tells the recorder of a download of uncomputed memory that null_copy did not make. */
void null_note_read(const char *cause);

/* The bytes from `address` to the end of its tensor, or else of its block. 0 outside the device. */
size_t null_bytes_from(const void *address);

/* Hides the calling thread's work from the recorder, or ends that. Returns the earlier setting. */
bool null_hide_work(bool hidden);

/* For hidden work that waited that long. */
void null_note_wait_for_ranks(uint64_t ns);
