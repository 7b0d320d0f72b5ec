/* Looks for what the recorder cannot see, so that a trace that missed something is never taken for
 * a clean one. Call these inside the recorder, holding no lock. */
#pragma once

/* Call before anything is unloaded: a static CUDA runtime closes the driver when it is done. */
void coverage_check_driver(void);

/* Checks everything. May create a trace, for a process that used the driver out of our sight. */
void coverage_finish(void);

/* Notes each of PyTorch's hook points that is missing. Only the first call does anything, so it is
 * made when PyTorch has been loaded: at the first backward pass, or else at exit. */
void coverage_check_hook_points(void);

/* The checks that do not take the loader's lock. They are for exec, whose caller may hold something
 * that the lock's owner is waiting for. */
void coverage_finish_without_loader(void);

void coverage_reset_after_fork(void);
