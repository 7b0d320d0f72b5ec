/* What the kernel knows of this process's threads. None of these is a cancellation point. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* 0 if /proc does not say. */
unsigned kernel_thread_count(void);

/* Whether it is running, or only waits for a core. False if /proc does not say. */
bool kernel_thread_is_runnable(pid_t thread);

/* True until the kernel has taken it out of the process, which is a little after it returns. */
bool kernel_thread_exists(pid_t thread);

/* From Linux 6.12 the calling thread then runs as soon as it is woken, with no larger share. */
void kernel_thread_ask_for_short_turns(void);

/* Sleeps while `word` is `value`, until it is woken, a signal comes or the time is up. */
void futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns);
void futex_wake(_Atomic uint32_t *word);
