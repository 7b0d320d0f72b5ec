#include "track/events/events.h"

#include <stdatomic.h>

#include "base/config.h"
#include "format/trace_operators.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "track/events/settings.h"
#include "write/recorder.h"

enum {
    ALWAYS_EXAMINED_STEPS = 4,
    /* Primes, so that work done every 2nd or 10th step is neither always nor never examined. */
    EARLY_PERIOD = 11,
    LATE_PERIOD = 101,
    /* A program that never ends a step must not be examined for ever. */
    STACKS_PER_STEP = 200000,
};

static _Atomic int64_t stacks_left = STACKS_PER_STEP;
static atomic_bool is_scheduled = true; /* the step was to be examined from its start */
static atomic_bool has_compiled;        /* in this step */
static atomic_bool saw_cuda_call;
static THREAD_LOCAL struct work_counts work;
static struct {
    _Atomic uint64_t count;
    _Atomic uint64_t amount;
} tallies[EVENT_KIND_COUNT];

uint64_t events_examined_period(uint64_t step)
{
    return step < LATE_PERIOD ? EARLY_PERIOD : LATE_PERIOD;
}

bool events_begin_step(uint64_t step)
{
    uint64_t period = events_examined_period(step);
    /* A step that compiled is not steady, so the next is examined in its place. */
    bool is_postponed = atomic_exchange(&has_compiled, false) && is_scheduled;
    is_scheduled = step <= ALWAYS_EXAMINED_STEPS || step % period == 0 || is_postponed;
    stacks_left = is_scheduled ? STACKS_PER_STEP : 0;
    return is_postponed;
}

void events_examine_compile(void)
{
    if (!atomic_exchange(&has_compiled, true) && !is_scheduled)
        stacks_left = STACKS_PER_STEP;
}

bool events_step_is_examined(void)
{
    return (config.examine_all || atomic_load_explicit(&stacks_left, memory_order_relaxed) > 0) &&
           !recorder_only_counts();
}

void events_add_scope(struct event_record *event)
{
    event->thread = recorder_thread_id();
    event->hook = progress_hook();
    event->phase = progress_phase();
}

void events_locate(struct event_record *event, const char *call)
{
    bool is_runtimes =
        call && event->kind != EVENT_COLLECTIVE && !(event->flags & EVENT_PAST_RUNTIME);
    if (is_runtimes && !saw_cuda_call)
        saw_cuda_call = true;
    settings_before_event();
    events_add_scope(event);
    if (!event->stack && !recorder_only_counts())
        event->stack = stack_capture(call);
}

void events_record(struct event_record event, const char *call)
{
    events_locate(&event, call);
    events_write(&event);
}

void events_write(const struct event_record *event)
{
    work.written += trace_is_work(event);
    recorder_write(RECORD_EVENT, event, sizeof *event);
}

struct work_counts events_work_of_thread(void)
{
    return work;
}

void events_count_captured(const struct event_record *event)
{
    work.captured += trace_is_work(event);
}

bool events_take_stack(void)
{
    if (!events_step_is_examined())
        return false;
    stacks_left--;
    return true;
}

void events_tally(enum event_kind kind, uint64_t count, uint64_t amount)
{
    atomic_fetch_add_explicit(&tallies[kind].amount, amount, memory_order_relaxed);
    atomic_fetch_add_explicit(&tallies[kind].count, count, memory_order_relaxed);
}

void events_count(enum event_kind kind, uint64_t amount, const char *call)
{
    if (events_take_stack())
        events_record((struct event_record){.kind = kind, .amount = amount}, call);
    else
        events_tally(kind, 1, amount);
}

void events_write_tallies(void)
{
    for (uint32_t kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        if (tallies[kind].count == 0)
            continue;
        uint64_t count = atomic_exchange(&tallies[kind].count, 0);
        struct tally_record tally = {kind, 0, atomic_exchange(&tallies[kind].amount, 0)};
        for (; count > 0; count -= tally.count, tally.amount = 0) {
            tally.count = count > UINT32_MAX ? UINT32_MAX : (uint32_t)count;
            recorder_write(RECORD_TALLY, &tally, sizeof tally);
        }
    }
}

uint64_t events_mark(enum event_kind kind, uint64_t amount)
{
    events_write_tallies();
    uint64_t time_ns = elapsed_ns();
    events_record((struct event_record){.kind = kind, .amount = amount, .time_ns = time_ns}, NULL);
    return time_ns;
}

bool events_saw_cuda_call(void)
{
    return saw_cuda_call;
}

void events_reset_after_fork(void)
{
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
        tallies[kind].count = tallies[kind].amount = 0;
    saw_cuda_call = false;
    events_begin_step(1);
}
