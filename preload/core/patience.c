#include "core/patience.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    /* A local disk blocks a write for a few milliseconds now and then, to commit its journal. */
    ALLOWANCE_NS = 10000000,
    /* The allowance comes back at 1 ms a second. */
    REFILL_RATIO = 1000,
    /* With none left, while the file system has not proved slow again. */
    SHORT_WAIT_NS = 200000,
    /* A client that polls for its server's answer is slow without ever sleeping. */
    SLOW_CPU_NS = 10000000,
};

static _Atomic uint64_t refilled_at_ns; /* when the allowance is whole again */
static atomic_bool last_write_blocked;
static atomic_bool is_slow; /* until a write does not block */

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static struct thread_usage own_usage(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct thread_usage){usage.ru_nvcsw, to_ns(usage.ru_utime) + to_ns(usage.ru_stime)};
}

struct thread_usage patience_begin_write(void)
{
    return own_usage();
}

/* The clock cannot tell: on a busy machine a fast write may wait long for a core. */
void patience_end_write(struct thread_usage before)
{
    struct thread_usage after = own_usage();
    bool blocked = after.sleeps > before.sleeps || after.cpu_ns > before.cpu_ns + SLOW_CPU_NS;
    last_write_blocked = blocked;
    if (!blocked)
        is_slow = false;
}

static uint64_t allowance_ns(uint64_t now_ns)
{
    uint64_t whole_at_ns = refilled_at_ns;
    uint64_t spent_ns = whole_at_ns > now_ns ? (whole_at_ns - now_ns) / REFILL_RATIO : 0;
    return spent_ns < ALLOWANCE_NS ? ALLOWANCE_NS - spent_ns : 0;
}

uint64_t patience_limit_ns(uint64_t now_ns)
{
    if (is_slow)
        return 0;
    uint64_t left_ns = allowance_ns(now_ns);
    return left_ns > SHORT_WAIT_NS ? left_ns : SHORT_WAIT_NS;
}

void patience_end_wait(uint64_t start_ns, uint64_t now_ns, bool gave_up)
{
    if (!gave_up && !last_write_blocked)
        return;
    uint64_t waited_ns = now_ns - start_ns, had_ns = allowance_ns(now_ns);
    uint64_t left_ns = had_ns > waited_ns ? had_ns - waited_ns : 0;
    refilled_at_ns = now_ns + (ALLOWANCE_NS - left_ns) * REFILL_RATIO;
    is_slow = gave_up || left_ns == 0;
}

void patience_reset(void)
{
    refilled_at_ns = 0;
    last_write_blocked = is_slow = false;
}
