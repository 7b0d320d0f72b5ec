/* Looks for what the recorder cannot see, so that a blind trace never passes for a clean one.
 * Call these inside the recorder, holding no lock. */
#pragma once

/* Call before anything is unloaded: a static CUDA runtime closes the driver when it is done. */
void coverage_check_driver(void);

/* Checks everything. May create a trace, for a process that used the driver out of our sight. */
void coverage_finish(void);

/* The two parts of that which an exec needs: it may hold what the holder of the loader's lock is
 * waiting for. The first works once, so call it when PyTorch has been loaded. */
void coverage_check_hook_points(void);
void coverage_finish_without_loader(void);

void coverage_reset_after_fork(void);
