#include "loader/fork_guard.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/compiler.h"

enum {
    NAP_NS = 200000,
    MAX_NAPS = 10000,
};

static atomic_uint threads_inside, forks_under_way;
static atomic_bool someone_gave_up;
static bool was_breached;
static THREAD_LOCAL unsigned depth;

/* False once the caller has waited long enough. libc's sleeps are cancellation points. */
static bool nap(unsigned *naps)
{
    if (++*naps > MAX_NAPS) {
        someone_gave_up = true;
        return false;
    }
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
    errno = saved_errno;
    return true;
}

void fork_guard_enter(void)
{
    if (depth++ > 0)
        return;
    unsigned naps = 0;
    for (threads_inside++; forks_under_way > 0 && naps <= MAX_NAPS; threads_inside++) {
        threads_inside--;
        while (forks_under_way > 0 && nap(&naps))
            continue;
    }
}

void fork_guard_leave(void)
{
    if (--depth == 0)
        threads_inside--;
}

bool fork_guard_was_breached(void)
{
    return was_breached;
}

void fork_guard_before_fork(void)
{
    unsigned own = depth++ > 0; /* a signal handler may fork */
    forks_under_way++;
    for (unsigned naps = 0; threads_inside > own && nap(&naps);)
        continue;
}

void fork_guard_after_fork_in_parent(void)
{
    forks_under_way--;
    depth--;
}

void fork_guard_after_fork_in_child(void)
{
    unsigned own = --depth > 0;
    /* One of the job's own threads may have been in dlopen or dlclose. */
    bool was_loading = _r_debug.r_state != RT_CONSISTENT;
    was_breached |= was_loading || own || (someone_gave_up && threads_inside > 0);
    threads_inside = own;
    forks_under_way = 0;
    someone_gave_up = false;
}
