#include "core/kernel_threads.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SECOND_NS = 1000000000,
    SHORTEST_TURN_NS = 100000,
};

unsigned kernel_thread_count(void)
{
    /* Each thread is a subdirectory, and so a link. */
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink < 2)
        return 0;
    return (unsigned)tasks.st_nlink - 2;
}

bool kernel_thread_is_runnable(pid_t thread)
{
    char path[64], line[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    syscall(SYS_read, file, line, sizeof line - 1);
    syscall(SYS_close, file);
    /* The line begins "ID (NAME) STATE". */
    const char *name_end = strrchr(line, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

bool kernel_thread_exists(pid_t thread)
{
    return sched_getscheduler(thread) >= 0;
}

void kernel_thread_ask_for_short_turns(void)
{
    /* The kernel's struct sched_attr, which older headers lack. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORTEST_TURN_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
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
