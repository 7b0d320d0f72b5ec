#include "track/host/sample_pace.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
    SHORTEST_PERIOD_NS = 1000 * 1000,
    LONGEST_EARLY_PERIOD_NS = 2 * SHORTEST_PERIOD_NS,
    GLANCE_PERIOD_NS = 40 * SHORTEST_PERIOD_NS,
    FIRST_CLOSE_STEPS = 3,
    /* A short run needs many samples in each step, and a long one has many steps to average. */
    EARLY_STEPS = 100,
    SAMPLES_PER_EARLY_STEP = 32,
    SAMPLES_PER_LATE_STEP = 16,
    /* The period grows with a step that goes on and on, as when training is over. */
    PERIODS_PER_AGE = 256,
};

static _Atomic uint64_t step, last_close_step, step_start_ns, usual_step_ns;

uint64_t sample_pace_step_age_ns(uint64_t now_ns)
{
    uint64_t start_ns = step_start_ns;
    return now_ns > start_ns ? now_ns - start_ns : 0;
}

void sample_pace_begin_step(uint64_t now_ns)
{
    /* It doubles at most, so that one evaluation or checkpoint changes little. */
    uint64_t most_ns = MAX(2 * usual_step_ns, (uint64_t)GLANCE_PERIOD_NS);
    uint64_t length_ns = sample_pace_step_age_ns(now_ns);
    usual_step_ns = MIN(length_ns, most_ns);
    step_start_ns = now_ns;
    step++;
}

void sample_pace_look_closely(uint64_t steps)
{
    if (last_close_step < step + steps)
        last_close_step = step + steps;
}

uint64_t sample_pace_close_period_ns(uint64_t now_ns)
{
    uint64_t usual_ns = usual_step_ns, age_ns = sample_pace_step_age_ns(now_ns);
    uint64_t period_ns = usual_ns / SAMPLES_PER_LATE_STEP;
    if (step <= EARLY_STEPS)
        period_ns = MIN(usual_ns / SAMPLES_PER_EARLY_STEP, (uint64_t)LONGEST_EARLY_PERIOD_NS);
    period_ns = MAX(period_ns, age_ns / PERIODS_PER_AGE);
    return MAX(period_ns, (uint64_t)SHORTEST_PERIOD_NS);
}

uint64_t sample_pace_period_ns(uint64_t now_ns)
{
    uint64_t close_ns = sample_pace_close_period_ns(now_ns);
    bool is_close = step <= FIRST_CLOSE_STEPS || step <= last_close_step;
    return is_close ? close_ns : MAX(close_ns, (uint64_t)GLANCE_PERIOD_NS);
}

uint64_t sample_pace_usual_step_ns(void)
{
    return usual_step_ns;
}

void sample_pace_reset_after_fork(void)
{
    step = last_close_step = step_start_ns = usual_step_ns = 0;
}
