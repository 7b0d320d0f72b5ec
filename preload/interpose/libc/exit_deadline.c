#include "interpose/libc/exit_deadline.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    DEADLINE_S = 5,
    STACK_SIZE = 16 * 1024,
    AS_A_THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
};

/* A sanitizer in the job would take a call of `clone` for a fork. */
__typeof__(clone) __clone;

/* libc does not know of this thread, so it makes nothing but system calls. */
static __attribute__((no_sanitize("thread"))) int exit_later(void *status)
{
    syscall(SYS_nanosleep, &(struct timespec){DEADLINE_S, 0}, NULL);
    return (int)syscall(SYS_exit_group, (int)(intptr_t)status);
}

void exit_deadline_set(int status)
{
    static _Alignas(16) char stack[STACK_SIZE];
    static atomic_bool is_set;
    /* Block all signals. The new thread inherits the mask, and no handler should run in a thread
     * that has called _exit either. */
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    if (!atomic_exchange(&is_set, true))
        __clone(exit_later, stack + sizeof stack, AS_A_THREAD, (void *)(intptr_t)status);
}
