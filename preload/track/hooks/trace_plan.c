#include "track/hooks/trace_plan.h"

#include "format/trace_format.h"

enum {
    /* A pass with more invocations is sampled. The samples are runs of RUN, so that one phase still
     * has several traced invocations. */
    TRACED_PER_PASS = 256,
    /* Tracing doubles the time of a hook that scans, and a scan shows in any few invocations. */
    TRACED_PER_COSTLY_PASS = 32,
    EVENTS_OF_COSTLY_PASS = 100000,
    RUN = 8,
    MOST_PER_PASS = 4 * TRACED_PER_PASS, /* if it turns out longer than expected */
    EVENTS_PER_STEP = 8000000,
    EVENTS_PER_SWITCH = 100, /* about what switching tracing on and off costs */
};

/* Steps 3, 4, 11, 101, 1001 and so on. The gaps must grow, because Python 3.13 allows only about 16
 * million changes of tracing in the life of a process. */
static bool is_traced_step(uint64_t step)
{
    uint64_t power = 10;
    while (power + 1 < step)
        power *= 10;
    return step == 3 || step == 4 || step == power + 1;
}

/* A traced pass counts even if it had few invocations. Otherwise a hook that is now rarely called
 * would be traced in every step. */
static void end_pass(struct trace_plan *plan)
{
    bool was_busy = plan->invocations >= TRACE_MANY_HOOK_CALLS;
    if (was_busy)
        plan->expected_invocations = plan->invocations;
    if (plan->traced > 0 || (was_busy && !plan->was_deferred)) {
        plan->own_passes++;
        plan->step_counts = true;
    }
    plan->invocations = plan->traced = 0;
    plan->was_deferred = false;
}

static void end_step(struct trace_plan *plan)
{
    plan->own_steps += plan->step_counts;
    plan->step_counts = false;
    plan->passes_before = plan->passes;
    plan->spent_events = plan->passes = 0;
}

/* The schedule counts only the steps that used this hook, since it may be added late, or run in
 * every fifth step. */
static bool is_due(const struct trace_plan *plan)
{
    bool is_third_pass = plan->own_passes == 2; /* for a program that never ends a step */
    bool ends_accumulation = plan->passes == plan->passes_before;
    return is_third_pass || (is_traced_step(plan->own_steps + 1) &&
                             (plan->spent_events < EVENTS_PER_STEP || ends_accumulation));
}

/* The first run and the last are always taken: a scan that shrinks or grows is longest there. */
static bool is_sampled(const struct trace_plan *plan, uint64_t index)
{
    uint64_t expected = plan->expected_invocations;
    uint64_t wanted = plan->pass_is_costly ? TRACED_PER_COSTLY_PASS : TRACED_PER_PASS;
    uint64_t period = RUN * ((expected + wanted - 1) / wanted);
    return index < RUN || period <= RUN ||
           (index + period + RUN - expected % period) % period < RUN;
}

bool trace_plan_wants(struct trace_plan *plan, uint64_t step, uint64_t pass)
{
    if (pass != plan->pass) {
        end_pass(plan);
        if (step != plan->step)
            end_step(plan);
        plan->step = step;
        plan->pass = pass;
        plan->passes++;
        plan->pass_is_due = is_due(plan);
    }
    uint32_t index = plan->invocations++;
    /* Once for a pass, so that its sample is even. */
    if (index == RUN)
        plan->pass_is_costly = plan->all_events * plan->expected_invocations >
                               EVENTS_OF_COSTLY_PASS * plan->all_traced;
    return plan->pass_is_due && plan->traced < MOST_PER_PASS && is_sampled(plan, index);
}

void trace_plan_traced(struct trace_plan *plan, uint64_t events)
{
    plan->traced++;
    plan->all_traced++;
    plan->all_events += events;
    plan->spent_events += events + EVENTS_PER_SWITCH;
}

void trace_plan_defer(struct trace_plan *plan)
{
    plan->was_deferred = true;
}
