/* Keeps a fork from happening while the recorder holds a lock of the loader's or of libunwind's.
 *
 * The child would inherit the lock without its thread, and hang in its own next dlopen. Neither
 * side waits for long, since either may hold something that the other needs. All keep errno. */
#pragma once

#include <stdbool.h>

/* Any thread may call these, and the calls may nest. */
void fork_guard_enter(void);
void fork_guard_leave(void);

/* True in a forked child that may have inherited the loader's lock, which nothing will release. */
bool fork_guard_loader_may_be_locked(void);

void fork_guard_before_fork(void);
void fork_guard_after_fork_in_parent(void);
void fork_guard_after_fork_in_child(void);
