#include "write/wait_budget.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    /* The wait once the allowance is spent, until the file system proves slow again. */
    SHORT_WAIT_NS = 200000,
    /* A client that polls for its server's answer is slow without ever sleeping. */
    SLOW_CPU_NS = 10000000,
};

/* Time that may be spent waiting. One nanosecond comes back in every `refill_ratio`. */
struct allowance {
    uint64_t whole_ns, refill_ratio;
    _Atomic uint64_t refilled_at_ns; /* when it is whole again */
};

/* A local disk blocks a write for a few milliseconds now and then, to commit its journal. */
static struct allowance for_disk = {.whole_ns = 10000000, .refill_ratio = 1000};
/* A busy machine keeps a thread waiting for several of the scheduler's turns. */
static struct allowance for_core = {.whole_ns = 250000000, .refill_ratio = 100};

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

static uint64_t left_of(const struct allowance *allowance, uint64_t now_ns)
{
    uint64_t whole_at_ns = allowance->refilled_at_ns;
    uint64_t spent_ns = whole_at_ns > now_ns ? (whole_at_ns - now_ns) / allowance->refill_ratio : 0;
    return spent_ns < allowance->whole_ns ? allowance->whole_ns - spent_ns : 0;
}

/* Returns what is left. */
static uint64_t spend(struct allowance *allowance, uint64_t start_ns, uint64_t now_ns)
{
    uint64_t waited_ns = now_ns - start_ns, had_ns = left_of(allowance, now_ns);
    uint64_t left_ns = had_ns > waited_ns ? had_ns - waited_ns : 0;
    allowance->refilled_at_ns = now_ns + (allowance->whole_ns - left_ns) * allowance->refill_ratio;
    return left_ns;
}

uint64_t patience_limit_ns(uint64_t now_ns)
{
    if (is_slow)
        return 0;
    uint64_t left_ns = left_of(&for_disk, now_ns);
    return left_ns > SHORT_WAIT_NS ? left_ns : SHORT_WAIT_NS;
}

void patience_end_wait(uint64_t start_ns, uint64_t now_ns, bool gave_up)
{
    if (gave_up || last_write_blocked)
        is_slow = spend(&for_disk, start_ns, now_ns) == 0 || gave_up;
}

uint64_t patience_core_limit_ns(uint64_t now_ns)
{
    return left_of(&for_core, now_ns);
}

void patience_end_core_wait(uint64_t start_ns, uint64_t now_ns)
{
    spend(&for_core, start_ns, now_ns);
}

void patience_reset(void)
{
    for_disk.refilled_at_ns = for_core.refilled_at_ns = 0;
    last_write_blocked = is_slow = false;
}
