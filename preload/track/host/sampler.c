#include "track/host/sampler.h"

#include <sys/param.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/config.h"
#include "base/hash.h"
#include "base/kernel_threads.h"
#include "base/own_memory.h"
#include "track/host/sample_pace.h"
#include "track/host/sample_taking.h"
#include "write/descriptors.h"
#include "write/recorder.h"

enum {
    CLOSE_STEPS = 10,   /* after one with notable time outside the model */
    NOTABLE_PARTS = 16, /* of a step, one is notable */
    /* How long this thread may wait for a core. It knows nothing about a longer wait. */
    LATENESS_NS = 8 * 1000 * 1000,
    STOP_POLL_NS = 50 * 1000,
    OWN_THREADS = 2, /* with the writer's */
};

enum state {
    STOPPED,
    RUNNING,
    STOPPING,
};

static _Atomic enum state state;
static atomic_bool is_retired;
static _Atomic pid_t thread_id;
static _Atomic uint32_t interruptions;
static _Atomic uint64_t next_tick_ns;
static const char *_Atomic problem; /* for the training thread to note */

/* What the last tick found, if it was only a glance. Its duration is the likely time since the stay
 * began, and otherwise 0. */
static struct sample glimpse;

/* False if the sleep was interrupted. */
static bool sleep_until(uint64_t time_ns, uint32_t interruptions_before)
{
    next_tick_ns = time_ns;
    for (uint64_t now_ns; interruptions == interruptions_before;) {
        now_ns = elapsed_ns();
        if (now_ns >= time_ns)
            return true;
        futex_wait(&interruptions, interruptions_before, time_ns - now_ns);
    }
    return false;
}

static void interrupt_sleep(void)
{
    interruptions++;
    futex_wake(&interruptions);
}

/* From 3/4 to 5/4 of the period, so that ticks do not line up with the loop. */
static uint64_t with_jitter(uint64_t period_ns, uint64_t seed)
{
    return period_ns - period_ns / 4 + hash_word(seed, 0) % (period_ns / 2);
}

/* A sample stands for the time since the last tick. After a mere glance that would overstate a
 * short stay, so the stay gets its likely start only if the next tick finds it too. */
static void tick(uint64_t last_ns, uint64_t now_ns, uint64_t period_ns)
{
    struct sample sample = {.time_ns = now_ns}, earlier = glimpse;
    glimpse.duration_ns = 0;
    if (!sample_take(&sample))
        return;
    uint64_t close_ns = sample_pace_close_period_ns(now_ns);
    uint64_t age_ns = sample_pace_step_age_ns(now_ns);
    sample.duration_ns = MIN(now_ns - last_ns, 2 * period_ns + LATENESS_NS);
    if (period_ns > 2 * close_ns) {
        glimpse = sample;
        glimpse.duration_ns = MIN(sample.duration_ns, age_ns) / 2;
        sample.duration_ns = close_ns;
        if (sample.kind == SAMPLE_OF_INPUT)
            sample_pace_look_closely(1);
    } else if (earlier.duration_ns && earlier.kind == sample.kind) {
        sample.duration_ns += now_ns - earlier.time_ns < age_ns ? earlier.duration_ns : 0;
        sample_pace_look_closely(1);
    }
    sample_keep(sample);
}

static void sample_until_stopped(void)
{
    python_sample_begin(python_runtime());
    uint64_t last_ns = elapsed_ns();
    for (uint32_t seen = interruptions;
         state == RUNNING && recorder_is_on() && !recorder_only_counts(); seen = interruptions) {
        uint64_t period_ns = glimpse.duration_ns ? sample_pace_close_period_ns(last_ns)
                                                 : sample_pace_period_ns(last_ns);
        /* The job keeps most of a core that it shares, even if a deep stack is slow to read. */
        uint64_t earliest_ns = elapsed_ns() + period_ns / 2;
        uint64_t due_ns = last_ns + with_jitter(period_ns, last_ns);
        bool is_due = sleep_until(MAX(due_ns, earliest_ns), seen);
        uint64_t now_ns = elapsed_ns();
        if (is_due)
            tick(last_ns, now_ns, period_ns);
        last_ns = now_ns;
    }
}

static void give_up(const char *reason)
{
    is_retired = true;
    problem = reason;
}

static void *run_thread(void *data)
{
    recorder_is_entered = true; /* its calls are not the job's */
    thread_id = (pid_t)recorder_thread_id();
    prctl(PR_SET_NAME, "stalltrace-look");
    if (!descriptors_make_private())
        give_up("the kernel gave its thread no descriptors of its own");
    else if (!own_memory_open())
        give_up("/proc/self/mem cannot be read");
    else
        sample_until_stopped();
    state = STOPPED;
    return data;
}

static bool change_state(enum state from, enum state to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void start_thread(void)
{
    if (!change_state(STOPPED, RUNNING))
        return;
    if (is_retired) {
        state = STOPPED;
    } else if (!kernel_thread_start(run_thread)) {
        give_up("no thread could be started");
        state = STOPPED;
    }
}

void sampler_begin_step(void)
{
    const struct python_runtime *python = python_runtime();
    if (!python || is_retired || recorder_only_counts())
        return;
    uint64_t now_ns = elapsed_ns();
    sample_taking_follow_thread(python);
    sample_pace_begin_step(now_ns);
    if (state == STOPPED)
        start_thread();
    else if (next_tick_ns > now_ns + 2 * sample_pace_period_ns(now_ns))
        interrupt_sleep();
}

void sampler_write_spans(void)
{
    const char *reason = problem ? atomic_exchange(&problem, NULL) : NULL;
    if (reason)
        recorder_note_gap(GAP_SAMPLES, reason);
    if (samples_write(sample_pace_usual_step_ns() / NOTABLE_PARTS))
        sample_pace_look_closely(CLOSE_STEPS);
}

static bool thread_is_gone(void)
{
    if (state != STOPPED || (thread_id && kernel_thread_exists(thread_id)))
        return false;
    thread_id = 0;
    return true;
}

static bool stop_within_a_second(void)
{
    uint64_t deadline_ns = elapsed_ns() + SECOND_NS;
    while (!thread_is_gone() && elapsed_ns() < deadline_ns) {
        if (change_state(RUNNING, STOPPING))
            interrupt_sleep();
        futex_wait(&interruptions, interruptions, STOP_POLL_NS);
    }
    return thread_is_gone();
}

void sampler_step_aside(void)
{
    if (!thread_is_gone() && kernel_thread_count() <= 1 + OWN_THREADS)
        stop_within_a_second();
}

void sampler_retire(void)
{
    is_retired = true;
    while (!stop_within_a_second())
        continue;
}

void sampler_reset_after_fork(void)
{
    state = STOPPED;
    thread_id = 0;
    is_retired = false;
    problem = NULL;
    samples_reset_after_fork();
    sample_pace_reset_after_fork();
}
