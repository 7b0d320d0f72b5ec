/* Marks backward passes, optimizer calls and named steps. Any thread, inside the recorder.
 *
 * The analyzer decides where steps end. The count kept here only drives the schedule of examined
 * steps, so a wrong guess costs detail and never a count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum step_source {
    STEP_FROM_NOWHERE = 0,
    STEP_FROM_API,
    STEP_FROM_PYTHON,
    STEP_FROM_NVTX,
};

/* Returns the phase that it interrupts, which its end is given back. */
uint32_t steps_backward_begin(void);
void steps_backward_end(uint32_t outer_phase);
void steps_gradient_accumulated(void);
void steps_optimizer_end(void);

/* An optimizer call that is captured counts each time that its graph is replayed, and only then. */
void steps_graph_launched(const void *graph);

/* The first source to end a step is the only one heard: a function and a range may share a name. */
void steps_named_end(enum step_source source);

/* Writes what has been counted since the last mark, if there is a trace. */
void steps_finish(void);

void steps_reset_after_fork(void);
