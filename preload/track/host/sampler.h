/* The thread that samples where the training thread runs, which no wrapper can see.
 *
 * It starts when a Python process ends its first step. It sends no signal, takes no lock, calls
 * nothing in Python and has no descriptor among the job's, so the process may exit, exec or
 * finalise Python under it. Call these inside the recorder. */
#pragma once

/* On the training thread, once the new step's schedule is set. */
void sampler_begin_step(void);

/* Just before a host_time_record. */
void sampler_write_spans(void);

/* As the writer's functions of the same names. After the first, the next step starts a thread. */
void sampler_step_aside(void);
void sampler_retire(void);

void sampler_reset_after_fork(void);
