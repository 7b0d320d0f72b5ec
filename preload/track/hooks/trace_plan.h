/* Decides which invocations of one hook are traced. Hold the GIL. In a Python without one, a race
 * only changes which invocations are chosen. Zero it to start. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trace_plan {
    uint64_t step, pass;             /* the latest that called the hook */
    uint64_t own_steps, own_passes;  /* earlier ones in which it was called many times, or traced */
    uint64_t spent_events;           /* in this step */
    uint64_t all_events, all_traced; /* in its life */
    uint32_t passes, passes_before;  /* in this step, and in the one before */
    uint32_t invocations, traced;    /* in this pass */
    uint32_t expected_invocations;
    bool step_counts, pass_is_due, pass_is_costly, was_deferred;
};

/* Call for each invocation, and then one of the next two if it returned true. */
bool trace_plan_wants(struct trace_plan *plan, uint64_t step, uint64_t pass);

void trace_plan_traced(struct trace_plan *plan, uint64_t events);

/* The invocation could not be traced, because another hook was. If that happens all through a step,
 * a later step is traced instead. */
void trace_plan_defer(struct trace_plan *plan);
