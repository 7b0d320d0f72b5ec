#include "loader/fork_guard.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/compiler.h"

enum {
    SLEEP_NS = 200000,
    MAX_SLEEPS = 10000,
};

static atomic_uint threads_inside, forks_under_way;
static atomic_bool a_wait_timed_out;
static bool loader_may_be_locked;
static THREAD_LOCAL unsigned depth;

/* False once the caller has waited long enough. The system call is raw because libc's sleeps are
 * cancellation points. */
static bool sleep_briefly(unsigned *sleeps)
{
    if (++*sleeps > MAX_SLEEPS) {
        a_wait_timed_out = true;
        return false;
    }
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){0, SLEEP_NS}, NULL);
    errno = saved_errno;
    return true;
}

void fork_guard_enter(void)
{
    if (depth++ > 0)
        return;
    unsigned sleeps = 0;
    threads_inside++;
    while (forks_under_way > 0 && sleeps <= MAX_SLEEPS) {
        threads_inside--; /* let the fork go first */
        while (forks_under_way > 0 && sleep_briefly(&sleeps))
            continue;
        threads_inside++;
    }
}

void fork_guard_leave(void)
{
    if (--depth == 0)
        threads_inside--;
}

bool fork_guard_loader_may_be_locked(void)
{
    return loader_may_be_locked;
}

void fork_guard_before_fork(void)
{
    unsigned own_entries = depth++ > 0; /* 1 if a signal handler forks from inside the guard */
    forks_under_way++;
    for (unsigned sleeps = 0; threads_inside > own_entries && sleep_briefly(&sleeps);)
        continue;
}

void fork_guard_after_fork_in_parent(void)
{
    forks_under_way--;
    depth--;
}

void fork_guard_after_fork_in_child(void)
{
    unsigned own_entries = --depth > 0;
    /* One of the job's own threads may have been in dlopen or dlclose. */
    bool was_loading = _r_debug.r_state != RT_CONSISTENT;
    loader_may_be_locked |= was_loading || own_entries || (a_wait_timed_out && threads_inside > 0);
    threads_inside = own_entries;
    forks_under_way = 0;
    a_wait_timed_out = false;
}
