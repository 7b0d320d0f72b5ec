#include "track/host/host_clock.h"

#include "python/python_iteration.h"
#include "stack/stack.h"
#include "track/cuda/waits.h"
#include "track/events/progress.h"
#include "write/recorder.h"

THREAD_LOCAL enum thread_role host_role;
struct host_state host_state;

/* Since the last record. Autograd's threads add to it too. */
static _Atomic uint64_t unwritten_ns[HOST_PART_COUNT];

static THREAD_LOCAL struct {
    enum host_part part;
    uint64_t since_ns;
    uint64_t total_ns[HOST_PART_COUNT];
} thread;

static bool is_trainer(void)
{
    return host_role == ROLE_TRAINER &&
           atomic_load_explicit(&host_state.trainer, memory_order_relaxed) == recorder_thread_id();
}

bool host_clock_counts_thread(void)
{
    return host_role == ROLE_AUTOGRAD ? progress_phase() > 0 : is_trainer();
}

enum host_part host_clock_part(void)
{
    return thread.part;
}

static void switch_to(enum host_part part, uint64_t now_ns)
{
    if (thread.part != HOST_RUNNING && now_ns > thread.since_ns) {
        uint64_t spent_ns = now_ns - thread.since_ns;
        thread.total_ns[thread.part] += spent_ns;
        atomic_fetch_add_explicit(&unwritten_ns[thread.part], spent_ns, memory_order_relaxed);
    }
    thread.part = part;
    thread.since_ns = now_ns;
    if (host_role == ROLE_TRAINER)
        atomic_store_explicit(&host_state.part, part, memory_order_relaxed);
}

struct host_scope host_clock_enter(enum host_part part, uint64_t now_ns)
{
    if (!host_clock_counts_thread())
        return (struct host_scope){0};
    enum host_part outer = thread.part;
    switch_to(part, now_ns);
    return (struct host_scope){true, part, outer, now_ns, thread.total_ns[part]};
}

struct host_span_record host_clock_leave(struct host_scope *scope, uint64_t now_ns)
{
    if (!scope->is_open)
        return (struct host_span_record){0};
    scope->is_open = false;
    switch_to(scope->outer, now_ns);
    uint64_t duration_ns = now_ns - scope->start_ns;
    uint64_t own_ns = thread.total_ns[scope->part] - scope->own_ns_before;
    return (struct host_span_record){.part = scope->part,
                                     .flags = waits_work_is_queued() ? SPAN_AFTER_WORK : 0,
                                     .time_ns = scope->start_ns,
                                     .duration_ns = duration_ns,
                                     .count = 1,
                                     .nested_ns = duration_ns > own_ns ? duration_ns - own_ns : 0};
}

void host_clock_write_span(struct host_span_record span, const char *call)
{
    if (!progress_is_training() || recorder_only_counts())
        return;
    span.stack = stack_capture(call);
    span.asking_frames = python_asking_frames();
    recorder_write(RECORD_HOST_SPAN, &span, sizeof span);
}

void host_clock_take_role(enum thread_role role)
{
    if (role == ROLE_TRAINER && !is_trainer())
        host_state.trainer = recorder_thread_id();
    if (role == ROLE_TRAINER || !is_trainer())
        host_role = role;
}

void host_clock_write_parts(uint64_t now_ns)
{
    struct host_time_record record;
    switch_to(thread.part, now_ns);
    for (enum host_part part = HOST_INPUT; part <= HOST_STAND_IN; part++)
        record.part_ns[part - 1] = atomic_exchange(&unwritten_ns[part], 0);
    recorder_write(RECORD_HOST_TIME, &record, sizeof record);
}

void host_clock_reset_after_fork(void)
{
    host_role = ROLE_NONE;
    host_state.trainer = 0;
    thread.part = host_state.part = HOST_RUNNING;
    for (enum host_part part = 0; part < HOST_PART_COUNT; part++)
        unwritten_ns[part] = 0;
}
