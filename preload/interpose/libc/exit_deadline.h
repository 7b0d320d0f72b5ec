#pragma once

/* Ends the process with `status` in a few seconds, if it is still there. A job that calls _exit
 * counts on leaving, though the thread with the recorder's lock, or the disk, may never come back.
 * Safe in a signal handler. */
void exit_deadline_set(int status);
