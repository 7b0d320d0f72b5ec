#include "track/steps.h"

#include <stdatomic.h>

#include "base/config.h"
#include "track/compile/compiled_runs.h"
#include "track/cuda/device_memory.h"
#include "track/cuda/graphs.h"
#include "track/cuda/null_device.h"
#include "track/cuda/polls.h"
#include "track/cuda/waits.h"
#include "track/events/events.h"
#include "track/events/progress.h"
#include "track/events/settings.h"
#include "track/gpu_times/gpu_times.h"
#include "track/hooks/hooks.h"
#include "track/host/blocks.h"
#include "track/host/counted_calls.h"
#include "track/host/host_allocs.h"
#include "track/host/host_clock.h"
#include "track/host/piles.h"
#include "track/host/sampler.h"
#include "track/job.h"
#include "track/operators/schedule.h"
#include "track/tracing/step_tracer.h"
#include "write/recorder.h"

static _Atomic uint64_t possible_end_ns;
static _Atomic enum step_source named_source;

/* Shared by all threads, because autograd runs re-entrant passes on threads of its own. */
static atomic_uint backward_depth;
static _Atomic uint32_t phases_begun;
static _Atomic uint64_t gradients;
static atomic_bool optimizer_ran_in_backward;

static atomic_uint optimizer_calls; /* since the last backward pass */
static atomic_uint expected_optimizer_calls = 1;
static atomic_bool replayed_backward; /* since the last optimizer call */

static void begin_next_step(void)
{
    uint64_t step = ++progress.steps_ended + 1;
    piles_end_step();
    operator_schedule_begin_step(step, events_begin_step(step));
    gpu_times_begin_step(step, possible_end_ns);
    step_tracer_begin_step(step);
    sampler_begin_step();
}

static void collect_tallies(void)
{
    polls_end();
    counted_calls_write_tallies();
    compiled_runs_write_tallies();
    host_allocs_collect();
}

static uint64_t mark(enum event_kind kind, uint64_t amount)
{
    waits_thread_trains();
    host_clock_take_role(ROLE_TRAINER);
    collect_tallies();
    return events_mark(kind, amount);
}

static void mark_possible_step_end(enum event_kind kind, uint64_t amount)
{
    device_memory_write_pools();
    settings_end_step();
    blocks_write_sums();
    sampler_write_spans();
    host_clock_write_parts(elapsed_ns());
    possible_end_ns = mark(kind, amount);
    null_device_describe();
    recorder_flush(); /* a killed job keeps every step that it finished */
}

static void count_pass(void)
{
    progress.saw_backward = true;
    unsigned calls = atomic_exchange(&optimizer_calls, 0);
    if (calls == 0)
        return;
    /* A step with fewer optimizer calls than the one before it has not been ended yet. */
    unsigned expected = atomic_exchange(&expected_optimizer_calls, calls);
    if (calls < expected && !named_source) {
        begin_next_step();
        gpu_times_note_slowed(); /* its forward pass was counted in the previous step */
    }
}

uint32_t steps_backward_begin(void)
{
    progress.phase_changes++;
    if (backward_depth++ > 0)
        return atomic_exchange(&progress.phase, ++phases_begun);
    progress.phase = phases_begun = 1;
    progress.passes_begun++;
    mark(EVENT_BACKWARD_BEGIN, 0);
    graphs_capture_part(GRAPH_BACKWARD);
    count_pass();
    return 1; /* another thread's pass may outlast this one */
}

void steps_backward_end(uint32_t outer_phase)
{
    /* The depth is 0 in a child that was forked inside a pass. */
    if (backward_depth == 0)
        return;
    progress.phase_changes++;
    progress.phase = outer_phase;
    if (--backward_depth > 0)
        return;
    hooks_write_tallies();
    job_end_pass();
    progress.phase = phases_begun;
    mark(EVENT_BACKWARD_END, atomic_exchange(&gradients, 0));
    progress.phase = backward_depth > 0 ? 1 : 0;
    if (atomic_exchange(&optimizer_ran_in_backward, false))
        steps_optimizer_end();
}

void steps_gradient_accumulated(void)
{
    waits_thread_trains();
    host_clock_take_role(ROLE_AUTOGRAD);
    atomic_fetch_add_explicit(&gradients, 1, memory_order_relaxed);
}

void steps_optimizer_end(void)
{
    /* Optimizers that run in hooks, one for each parameter, count as one call at the end of the
     * pass. */
    if (backward_depth > 0) {
        optimizer_ran_in_backward = true;
        return;
    }
    if (graphs_capture_part(GRAPH_OPTIMIZER))
        return;
    mark_possible_step_end(EVENT_OPTIMIZER_END, atomic_exchange(&replayed_backward, false));
    if ((++optimizer_calls == expected_optimizer_calls || !progress.saw_backward) && !named_source)
        begin_next_step();
}

void steps_graph_launched(const void *graph)
{
    /* A graph that is replayed inside a backward pass is only one module's part of that pass, as in
     * make_graphed_callables. */
    if (graphs_holds(graph, GRAPH_BACKWARD) && backward_depth == 0 &&
        !graphs_capture_part(GRAPH_BACKWARD)) {
        replayed_backward = true;
        count_pass();
    }
    if (graphs_holds(graph, GRAPH_OPTIMIZER))
        steps_optimizer_end();
}

void steps_named_end(enum step_source source)
{
    enum step_source first = STEP_FROM_NOWHERE;
    if (source == STEP_FROM_API && config.step_at[0])
        return;
    if (atomic_compare_exchange_strong(&named_source, &first, source))
        progress.steps_ended = 0;
    else if (first != source)
        return;
    mark_possible_step_end(EVENT_NAMED_STEP_END, 0);
    begin_next_step();
}

void steps_finish(void)
{
    if (!recorder_has_trace())
        return;
    device_memory_write_pools();
    collect_tallies();
    events_write_tallies();
}

void steps_reset_after_fork(void)
{
    progress.steps_ended = gradients = 0;
    backward_depth = optimizer_calls = progress.phase = 0;
    expected_optimizer_calls = 1;
    named_source = STEP_FROM_NOWHERE;
    optimizer_ran_in_backward = progress.saw_backward = replayed_backward = false;
}
