/* Says in which steps operators are recorded. Any thread, inside the recorder.
 *
 * Looking at an operator costs more than counting its launch, so only a few examined steps do.
 * So does every capture of a CUDA graph, which one of those steps may replay. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `turn` starts and stops what reports the operators. It is called with a lock held, and only when
 * that changes. */
void operator_schedule_attach(void (*turn)(bool is_on));

/* `is_postponed`: the step before it compiled, so it is looked at in that one's place. */
void operator_schedule_begin_step(uint64_t step, bool is_postponed);

/* Call it when a capture has begun or ended. */
void operator_schedule_follow_captures(void);

/* For good, when the recording has stopped. */
void operator_schedule_stop(void);

/* Whether an operator that begins now is recorded. A step may have only so many. */
bool operator_schedule_take(void);

/* Any thread may call these at any time. The first is also true during a capture. */
bool operator_schedule_is_on(void);
bool operator_schedule_has_step(void);

void operator_schedule_reset_after_fork(void);
