#include "write/wait_budget.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    /* Once the budget is spent, a step still waits this long, unless the file system is known to be
     * slow. */
    SHORT_WAIT_NS = 200000,
    /* A write that takes this much CPU time counts as blocked too: some network file systems poll
     * for the server's answer, and never sleep. */
    SLOW_CPU_NS = 10000000,
};

/* A token bucket of time that may be spent waiting. It regains 1 ns in every `refill_ratio` ns. */
struct budget {
    uint64_t capacity_ns, refill_ratio;
    _Atomic uint64_t full_at_ns; /* when it will have refilled */
};

/* A local disk blocks a write for a few milliseconds now and then, to commit its journal. */
static struct budget for_disk = {.capacity_ns = 10000000, .refill_ratio = 1000};
/* A busy machine keeps a thread waiting for several of the scheduler's turns. */
static struct budget for_cpu = {.capacity_ns = 250000000, .refill_ratio = 100};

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

struct thread_usage wait_budget_begin_write(void)
{
    return own_usage();
}

/* Whether the write blocked is read from the thread's count of sleeps. Elapsed time would mislead,
 * because on a busy machine a fast write may wait long for a CPU. */
void wait_budget_end_write(struct thread_usage before)
{
    struct thread_usage after = own_usage();
    bool blocked = after.sleeps > before.sleeps || after.cpu_ns > before.cpu_ns + SLOW_CPU_NS;
    last_write_blocked = blocked;
    if (!blocked)
        is_slow = false;
}

static uint64_t left_of(const struct budget *budget, uint64_t now_ns)
{
    uint64_t full_at_ns = budget->full_at_ns;
    uint64_t spent_ns = full_at_ns > now_ns ? (full_at_ns - now_ns) / budget->refill_ratio : 0;
    return spent_ns < budget->capacity_ns ? budget->capacity_ns - spent_ns : 0;
}

/* Returns what is left. */
static uint64_t spend(struct budget *budget, uint64_t start_ns, uint64_t now_ns)
{
    uint64_t waited_ns = now_ns - start_ns, had_ns = left_of(budget, now_ns);
    uint64_t left_ns = had_ns > waited_ns ? had_ns - waited_ns : 0;
    budget->full_at_ns = now_ns + (budget->capacity_ns - left_ns) * budget->refill_ratio;
    return left_ns;
}

uint64_t wait_budget_for_write_ns(uint64_t now_ns)
{
    if (is_slow)
        return 0;
    uint64_t left_ns = left_of(&for_disk, now_ns);
    return left_ns > SHORT_WAIT_NS ? left_ns : SHORT_WAIT_NS;
}

void wait_budget_spend_on_write(uint64_t start_ns, uint64_t now_ns, bool gave_up)
{
    if (gave_up || last_write_blocked)
        is_slow = spend(&for_disk, start_ns, now_ns) == 0 || gave_up;
}

uint64_t wait_budget_for_cpu_ns(uint64_t now_ns)
{
    return left_of(&for_cpu, now_ns);
}

void wait_budget_spend_on_cpu(uint64_t start_ns, uint64_t now_ns)
{
    spend(&for_cpu, start_ns, now_ns);
}

void wait_budget_reset(void)
{
    for_disk.full_at_ns = for_cpu.full_at_ns = 0;
    last_write_blocked = is_slow = false;
}
