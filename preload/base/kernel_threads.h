/* What the kernel knows of this process's threads. None of these is a cancellation point. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Starts a detached thread, which is never handed one of the job's signals. */
bool kernel_thread_start(void *(*run)(void *));

/* 0 if /proc does not say. */
unsigned kernel_thread_count(void);

/* This stays true for a short time after the thread's function returns. */
bool kernel_thread_exists(pid_t thread);

/* Sleeps while `word` is `value`, until it is woken, a signal comes or the time is up. */
void futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns);
void futex_wake(_Atomic uint32_t *word);
