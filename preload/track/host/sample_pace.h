/* When the sampler looks at the training thread.
 *
 * A well-written loop spends its time in the model, of which no detail is wanted, so the sampler
 * only glances at it now and then. It looks closely in the first steps, and for as long as it finds
 * time that is spent elsewhere. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void sample_pace_begin_step(uint64_t now_ns);

/* For the rest of this step, and that many more. */
void sample_pace_look_closely(uint64_t steps);

uint64_t sample_pace_period_ns(uint64_t now_ns);

/* What the period would be during a close look. */
uint64_t sample_pace_close_period_ns(uint64_t now_ns);

uint64_t sample_pace_usual_step_ns(void);
uint64_t sample_pace_step_age_ns(uint64_t now_ns);

void sample_pace_reset_after_fork(void);
