/* Runs the job as if it had been started directly: same terminal, same signals, same status. */
#pragma once

enum {
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

/* Returns the command's wait status, or -1 with errno set if it could not be started. */
int child_run(char **command, char **environment);

/* Returns the exit status in `wait_status`. If a signal ended the job, it raises the same one. */
int child_pass_on(int wait_status);
