#include "base/kernel_threads.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

bool kernel_thread_start(void *(*run)(void *))
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_created = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (is_created)
        pthread_detach(thread);
    return is_created;
}

unsigned kernel_thread_count(void)
{
    /* A directory's link count is 2 plus its subdirectories, and there is one of those for each
     * thread. */
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink < 2)
        return 0;
    return (unsigned)tasks.st_nlink - 2;
}

bool kernel_thread_exists(pid_t thread)
{
    return sched_getscheduler(thread) >= 0;
}

void futex_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / SECOND_NS), (long)(timeout_ns % SECOND_NS)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}
