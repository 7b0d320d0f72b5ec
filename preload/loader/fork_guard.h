/* Keeps a fork from happening while the recorder holds a lock of the loader's or of libunwind's.
 *
 * The child would inherit the lock without its thread, and hang in its own next dlopen. Neither
 * side waits for long, since either may hold something that the other needs. All keep errno. */
#pragma once

#include <stdbool.h>

/* Any thread, and they nest. */
void fork_guard_enter(void);
void fork_guard_leave(void);

/* True in a child whose loader may be locked for good. */
bool fork_guard_was_breached(void);

void fork_guard_before_fork(void);
void fork_guard_after_fork_in_parent(void);
void fork_guard_after_fork_in_child(void);
