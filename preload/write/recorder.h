/* The recorder's state, its re-entry guard and the only way to write to the trace.
 *
 * Hooks do their work between recorder_enter and recorder_leave, which other headers call "inside
 * the recorder". Any thread may call these. The first record creates the trace, so a process with
 * no records leaves no file. The lock is never held while the loader, the unwinder or the trace's
 * file system is called. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"
#include "format/trace_format.h"

/* Hot hooks read this directly, to save a call. The null device sets it too, to hide its own
 * work. */
extern THREAD_LOCAL bool recorder_is_entered;
extern atomic_bool recorder_is_in_tail;

void recorder_start(void);

/* False if the hook must do nothing: the recorder is off, or already running on this thread. */
bool recorder_enter(void);

/* False once recording has stopped for good. */
bool recorder_is_on(void);

/* For exit, exec and the like: the writer may outlast the recording. */
bool recorder_enter_even_if_off(void);

/* Restores the errno that recorder_enter saw. */
void recorder_leave(void);

uint32_t recorder_thread_id(void);

bool recorder_has_trace(void);

/* Whether the trace has reached --max-size. Records are then only added up, so stacks are wasted,
 * and recorder_define returns 0 for them. */
static inline bool recorder_only_counts(void)
{
    return atomic_load_explicit(&recorder_is_in_tail, memory_order_relaxed);
}

/* False in a vfork child, which shares our memory but must not end our trace. */
bool recorder_owns_process(void);

void recorder_write(enum record_type type, const void *fixed, size_t fixed_size);

/* The number that recorder_define gave `key`, or 0. Keys may be forgotten; numbers stay valid. */
uint32_t recorder_lookup(uint64_t key);

/* Writes a record of a numbered type, and returns its number. A `key` of 0 is not kept. */
uint32_t recorder_define(uint64_t key, enum record_type type, const void *fixed, size_t fixed_size,
                         const char *const *strings);

/* Returns the number that `key` has, and defines the record if it has none. */
uint32_t recorder_intern(uint64_t key, enum record_type type, const void *fixed, size_t fixed_size,
                         const char *const *strings);

/* Notes something that cannot be seen, once. It does not itself create a trace. */
void recorder_note_gap(enum gap_kind kind, const char *detail);

/* Creates the trace if there is none yet. The records so far are in the file on return, unless the
 * file system is slow: see wait_budget.h. */
void recorder_flush(void);

/* The records so far reach the file within half a second, even if the job makes no other call. */
void recorder_flush_soon(void);

/* This and the next two wait for the file system, for WRITER_DRAIN_S at most. */
void recorder_finish(int exit_status);

/* Ends the trace, and keeps later records out of it. If the exec fails, the second call takes the
 * end back. */
void recorder_begin_exec(void);
void recorder_cancel_exec(void);

void recorder_reset_after_fork(void);
