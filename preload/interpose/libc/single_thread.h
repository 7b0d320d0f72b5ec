/* Ends the recorder's threads before anything by which a job could tell that they are there. The
 * next record starts another writer, and the next step another sampler. If the trace cannot be
 * opened again by then, as after chroot, recording stops with a warning.
 *
 * Two cases are not caught. If the job's last thread leaves by a raw exit system call, the writer
 * keeps the process alive until SIGKILL. If the job changes one thread's capabilities and then
 * calls setuid, libc ends the process when that call fails in the writer, as in any job with two
 * threads. */
#pragma once

/* Call on the main thread, at the start. */
void single_thread_watch_main(void);

void single_thread_before_fork(void);
void single_thread_reset_after_fork(void);
