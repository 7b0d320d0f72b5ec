#pragma once

/* Ends the process with `status` in a few seconds, if it is still running. A job that calls _exit
 * expects to end, even if the disk hangs or the thread with the recorder's lock never releases it.
 * Safe in a signal handler. */
void exit_deadline_set(int status);
