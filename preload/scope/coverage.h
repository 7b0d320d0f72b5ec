/* Looks for what the recorder cannot see, so that a blind trace never passes for a clean one.
 * Call these inside the recorder, holding no lock. */
#pragma once

/* Call before anything is unloaded: a static CUDA runtime closes the driver when it is done. */
void coverage_check_driver(void);

/* Checks everything. May create a trace, for a process that used the driver out of our sight. */
void coverage_finish(void);

void coverage_reset_after_fork(void);
