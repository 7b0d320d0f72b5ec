#include "suites.h"
#include "track/hooks/trace_plan.h"

static struct trace_plan plan;
static uint64_t passes;
static bool was_traced[3000];

/* Returns how many invocations were traced. */
static unsigned run_pass(uint64_t step, unsigned invocations, uint64_t events)
{
    unsigned traced = 0;
    passes++;
    for (unsigned i = 0; i < invocations; i++) {
        was_traced[i] = trace_plan_wants(&plan, step, passes);
        if (was_traced[i])
            trace_plan_traced(&plan, events);
        traced += was_traced[i];
    }
    return traced;
}

START_TEST(steps_are_traced_ever_more_rarely)
{
    for (uint64_t step = 1; step < 1100; step++) {
        bool is_due = step == 3 || step == 4 || step == 11 || step == 101 || step == 1001;
        ck_assert_uint_eq(run_pass(step, 16, 1), is_due ? 16 : 0);
    }
}

START_TEST(a_hook_that_goes_quiet_does_not_stay_traced)
{
    for (uint64_t last_busy = 0; last_busy < 12; last_busy++) {
        unsigned traced_steps = 0;
        plan = (struct trace_plan){0};
        for (uint64_t step = 1; step < 300; step++)
            traced_steps += run_pass(step, step <= last_busy ? 40 : 15, 1) > 0;
        ck_assert_uint_le(traced_steps, 3);
    }
}

START_TEST(a_long_pass_is_sampled_from_end_to_end)
{
    run_pass(1, 2999, 1);
    run_pass(2, 2999, 1);
    ck_assert_uint_le(run_pass(3, 2999, 1), 256 + 16);
    unsigned in_second_half = 0;
    for (unsigned i = 1500; i < 2999; i++)
        in_second_half += was_traced[i];
    ck_assert_uint_ge(in_second_half, 120);
    ck_assert(was_traced[0] && was_traced[2991] && was_traced[2998] && !was_traced[2990]);
}

START_TEST(a_costly_pass_is_sampled_thinly_and_a_cheap_one_is_not)
{
    for (uint64_t events = 600; events <= 700; events += 100) {
        plan = (struct trace_plan){0};
        run_pass(1, 150, events);
        run_pass(2, 150, events);
        ck_assert_uint_eq(run_pass(3, 150, events), events == 600 ? 150 : 40);
        ck_assert(was_traced[0] && was_traced[65] && was_traced[149]);
    }
}

START_TEST(a_spent_budget_still_leaves_the_last_micro_batch)
{
    for (uint64_t step = 1; step <= 3; step++)
        for (unsigned pass = 1; pass <= 8; pass++) {
            bool is_due = step == 3 ? pass == 1 || pass == 8 : passes == 2;
            ck_assert_uint_eq(run_pass(step, 16, 1000000), is_due ? 16 : 0);
        }
}

SUITE(trace_plan, steps_are_traced_ever_more_rarely, a_hook_that_goes_quiet_does_not_stay_traced,
      a_long_pass_is_sampled_from_end_to_end,
      a_costly_pass_is_sampled_thinly_and_a_cheap_one_is_not,
      a_spent_budget_still_leaves_the_last_micro_batch)
