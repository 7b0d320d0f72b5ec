/* Keeps a trace within --max-size. Events get three quarters of it. After that, records are only
 * added up: into totals, and into blocks of steps that grow wider as the room runs out.
 *
 * Appending alone cannot both keep a hard bound and hold every finished step, so the totals are
 * rewritten in place. On a file system that can only append, recording stops here.
 *
 * Callers hold the recorder's lock. Functions that write return false if the queue is full. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"
#include "write/trace_queue.h"

bool tail_is_due(void);
bool tail_begin(void);

/* Give it every record that is not numbered, from the start of the trace, because the tail may
 * begin in the middle of a step. */
bool tail_add(enum record_type type, const void *fixed);

/* Whether a numbered record is still written in the tail. Only the types that counts depend on are,
 * and only a limited number of them. */
bool tail_admits(enum record_type type);

/* As trace_queue_take, but the batch also has the totals that agree with its blocks. */
struct trace_batch tail_take_queue(void);

void tail_reset(void);
