/* Keeps a trace within --max-size. Events get three quarters of it. After that, records are only
 * added up: into totals, and into blocks of steps that grow wider as the room runs out.
 *
 * Callers hold the recorder's lock. Functions that write return false if the queue is full. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "format/trace_format.h"

bool tail_is_due(void);
bool tail_begin(void);

/* Give it every record that is not numbered, from the start: a step may straddle the beginning. */
bool tail_add(enum record_type type, const void *fixed);

/* Whether a numbered record is still written. The few that counts depend on are, for a while. */
bool tail_admits(enum record_type type);

/* Call just before the queue is taken, so that the totals agree with its blocks. */
void tail_queue_totals(void);

void tail_reset(void);
