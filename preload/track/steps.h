/* Marks backward passes, optimizer calls and named steps. Any thread, inside the recorder. Forward
 * passes are not marked, because they have no cheap hook point.
 *
 * The analyzer decides where steps end. The count kept here only drives the schedule of examined
 * steps, so a wrong guess can lose stacks but never a count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum step_source {
    STEP_FROM_NOWHERE = 0,
    STEP_FROM_API,
    STEP_FROM_PYTHON,
    STEP_FROM_NVTX,
};

/* Returns the phase that the pass interrupts. Give that to steps_backward_end. */
uint32_t steps_backward_begin(void);
void steps_backward_end(uint32_t outer_phase);
void steps_gradient_accumulated(void);
void steps_optimizer_end(void);

/* An optimizer call that is captured counts each time that its graph is replayed, and only then. */
void steps_graph_launched(const void *graph);

/* Only the first source that ends a step is used from then on, since a function and a range may
 * share a name. */
void steps_named_end(enum step_source source);

/* Writes what has been counted since the last mark, if there is a trace. */
void steps_finish(void);

void steps_reset_after_fork(void);
