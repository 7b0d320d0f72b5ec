#include "track/host/host_clock.h"

#include "python/python_iteration.h"
#include "stack/stack.h"
#include "track/events/progress.h"
#include "write/recorder.h"

THREAD_LOCAL enum thread_role host_role;
struct host_state host_state;

/* The trainer and autograd's thread take turns, so these need no locked add, which the null device
 * would pay for several times in each operation. */
static _Atomic uint64_t total_ns[HOST_PART_COUNT];
static _Atomic uint64_t written_ns[HOST_PART_COUNT];

static THREAD_LOCAL struct {
    uint32_t id; /* once it has a role */
    enum host_part part;
    uint64_t since_ns;
} thread;

static bool is_trainer(void)
{
    return host_role == ROLE_TRAINER &&
           atomic_load_explicit(&host_state.trainer, memory_order_relaxed) == thread.id;
}

bool host_clock_counts_thread(void)
{
    return host_role == ROLE_AUTOGRAD ? progress_phase() > 0 : is_trainer();
}

static uint64_t total_of(enum host_part part)
{
    return atomic_load_explicit(&total_ns[part], memory_order_relaxed);
}

static void add(enum host_part part, uint64_t ns)
{
    atomic_store_explicit(&total_ns[part], total_of(part) + ns, memory_order_relaxed);
}

void host_clock_credit(enum host_part part, uint64_t ns)
{
    if (!host_clock_counts_thread())
        return;
    add(part, ns);
    thread.since_ns += ns;
}

enum host_part host_clock_part(void)
{
    return thread.part;
}

static void switch_to(enum host_part part, uint64_t now_ns)
{
    if (thread.part != HOST_RUNNING && now_ns > thread.since_ns)
        add(thread.part, now_ns - thread.since_ns);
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
    return (struct host_scope){true, part, outer, now_ns, total_of(part)};
}

struct host_span_record host_clock_leave(struct host_scope *scope, uint64_t now_ns)
{
    if (!scope->is_open)
        return (struct host_span_record){0};
    scope->is_open = false;
    switch_to(scope->outer, now_ns);
    uint64_t duration_ns = now_ns - scope->start_ns;
    uint64_t own_ns = total_of(scope->part) - scope->own_ns_before;
    return (struct host_span_record){.part = scope->part,
                                     .flags = progress_has_queued_work() ? SPAN_AFTER_WORK : 0,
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
    if (is_trainer())
        return;
    thread.id = recorder_thread_id();
    host_role = role;
    if (role == ROLE_TRAINER)
        host_state.trainer = thread.id;
}

void host_clock_write_parts(uint64_t now_ns)
{
    struct host_time_record record;
    /* No step ends inside a CUDA call, so a longjmp must have left that one. */
    bool was_left = thread.part == HOST_GPU || thread.part == HOST_STAND_IN;
    switch_to(was_left ? HOST_RUNNING : thread.part, now_ns);
    for (enum host_part part = HOST_INPUT; part <= HOST_STAND_IN; part++) {
        uint64_t now_total_ns = total_of(part);
        uint64_t last_total_ns = atomic_exchange(&written_ns[part], now_total_ns);
        record.part_ns[part - 1] = now_total_ns > last_total_ns ? now_total_ns - last_total_ns : 0;
    }
    recorder_write(RECORD_HOST_TIME, &record, sizeof record);
}

void host_clock_reset_after_fork(void)
{
    host_role = ROLE_NONE;
    host_state.trainer = 0;
    thread.part = HOST_RUNNING;
    host_state.part = HOST_RUNNING;
    for (enum host_part part = 0; part < HOST_PART_COUNT; part++)
        total_ns[part] = written_ns[part] = 0;
}
