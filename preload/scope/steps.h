/* Marks backward passes, optimizer calls and named steps. Any thread, inside the recorder.
 *
 * The analyzer decides where steps end. The count kept here only drives the schedule of examined
 * steps, so a wrong guess costs detail and never a count. */
#pragma once

enum step_source {
    STEP_FROM_NOWHERE,
    STEP_FROM_API,
    STEP_FROM_PYTHON,
    STEP_FROM_NVTX,
};

void steps_backward_begin(void);
void steps_backward_end(void);
void steps_gradient_accumulated(void);
void steps_optimizer_end(void);

/* The first source to end a step is the only one heard: a function and a range may share a name. */
void steps_named_end(enum step_source source);

void steps_reset_after_fork(void);
