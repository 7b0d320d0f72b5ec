/* The thread that writes the trace, so that the job's threads never call its file system.
 *
 * It has every signal blocked. It has its own table of descriptors, or the job could close and
 * reuse the trace's number between a check and a slow write. It writes when it is asked to, and
 * twice a second besides, so that the last records of a job that hangs reach the file. If no thread
 * can be started, the caller does the writing.
 *
 * Call these from any thread that has entered the recorder, and never with the recorder's lock. */
#pragma once

#include <stdbool.h>

enum {
    WRITER_DRAIN_S = 10
};

/* `write_queue` writes all that is queued. Only one thread at a time runs it. This makes no
 * thread, and in a forked child it forgets the parent's. */
void writer_init(void (*write_queue)(void));

bool writer_has_thread(void);

/* Starts the thread, unless it runs or cannot. */
void writer_start(void);

/* Asks for a write, and waits for it as long as wait_budget.h allows. */
void writer_flush(void);

/* Asks for a write, and waits up to WRITER_DRAIN_S. False on a timeout, after which it does not
 * wait again until a write completes. */
bool writer_drain(void);

/* For a signal handler that interrupted the recorder and is ending the process. If the thread has
 * only just started, this gives it a second to create the trace. It starts no thread and takes no
 * lock. */
void writer_await_first_write(void);

/* Has the thread write what is left and end, and does not wait. The next request starts another. */
void writer_stop(void);

/* For calls that need a single-threaded process. If the job has only one thread, this ends the
 * writer's, and waits a second at most. */
void writer_step_aside(void);

/* Ends the thread for good, however long that takes. */
void writer_retire(void);
