#include "track/gpu_times/gpu_times.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/config.h"
#include "base/warn.h"
#include "track/cuda/streams.h"
#include "track/events/events.h"
#include "track/events/progress.h"
#include "track/gpu_times/cupti_records.h"
#include "track/gpu_times/gpu_round.h"
#include "write/recorder.h"

enum {
    USUAL_STEPS = 6, /* four to time, and one on each side */
    LENGTHENING = 4,
    SHARE_OF_MAX_SIZE = 4,
};

atomic_bool gpu_times_round_is_open;
static atomic_bool step_was_slowed, was_given_up, has_window;
static _Atomic uint32_t calls_tagged, launches;
static struct round_call *calls; /* never unmapped: a call may outlast its round */
static const char *_Atomic why_untimed;
static const char *_Atomic why_cupti_is_off_limits; /* for good, and in forked children too */

/* Held while CUPTI is started or stopped. Its callbacks never take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct round this_round;
static size_t planned_steps = USUAL_STEPS;
static uint64_t room;
static bool has_started, is_due;

/* A round is placed so that it ends as an examined step begins, which is slow anyway. Each round is
 * twice as far into the run as the one before. */
static bool begins_round(uint64_t step)
{
    uint64_t end = step + USUAL_STEPS;
    uint64_t period = events_examined_period(step);
    uint64_t multiple = end / period;
    bool is_power_of_two = (multiple & (multiple - 1)) == 0;
    return end % period == 0 && is_power_of_two;
}

static void give_up(const char *reason)
{
    char text[160];
    if (atomic_exchange(&was_given_up, true))
        return;
    if (has_window)
        snprintf(text, sizeof text, "from step %llu on, %s", (unsigned long long)progress_step(),
                 reason);
    else
        snprintf(text, sizeof text, "%s", reason);
    recorder_note_gap(GAP_GPU_TIMES, text);
    warn_user("no GPU times: %s. The rest of the recording is whole.", text);
}

static void apply_outcome(enum round_outcome outcome)
{
    static const char *const reasons[] = {
        [ROUND_TOO_SHORT] = "no step could be timed without the recorder's own cost",
        [ROUND_GPU_LAGGED] = ("the GPU was still busy with earlier steps whenever it was watched, "
                              "or CUPTI left some launches out"),
        [ROUND_NO_WORK] = "CUPTI reported no work",
        [ROUND_CLOCK_JUMPED] = "the system's clock was set while the GPU was watched",
        [ROUND_NO_ROOM] = "three steps' work takes more than a quarter of --max-size",
    };
    if (outcome == ROUND_TIMED)
        has_window |= !recorder_only_counts(); /* a tail takes no records */
    else if (outcome != ROUND_TOO_SHORT || this_round.step_count == planned_steps)
        why_untimed = reasons[outcome];
    if (outcome == ROUND_GPU_LAGGED && planned_steps * LENGTHENING <= ROUND_MAX_STEPS)
        planned_steps *= LENGTHENING;
    if (outcome == ROUND_NO_ROOM)
        room = 0;
}

static void close_round(void)
{
    gpu_times_round_is_open = false;
    this_round.launches = launches;
    const char *problem = cupti_stop(&this_round.last);
    if (problem)
        give_up(problem);
    else
        apply_outcome(gpu_round_write(&this_round, &room));
    cupti_records_release();
    recorder_flush();
}

/* CUPTI's calls contain cancellation points, and a job's thread must not be cancelled while it
 * holds the lock. */
static int take_lock(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lock);
    return cancel_state;
}

static void release_lock(int cancel_state)
{
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void close_round_if_open(void)
{
    int cancel_state = take_lock();
    if (gpu_times_are_on() && recorder_owns_process())
        close_round();
    release_lock(cancel_state);
}

static void close_round_at_exit(void)
{
    if (gpu_times_are_on() && recorder_enter()) {
        close_round_if_open();
        recorder_leave();
    }
}

static void add_step(uint64_t begin_ns)
{
    this_round.steps[this_round.step_count++] = (struct round_step){begin_ns, launches, false};
    step_was_slowed = events_step_is_examined();
}

static bool clear_calls(void)
{
    size_t size = ROUND_MAX_CALLS * sizeof *calls;
    void *memory = mmap(calls, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (calls ? MAP_FIXED : 0), -1, 0);
    if (!calls && memory != MAP_FAILED)
        calls = memory;
    calls_tagged = launches = 0;
    return memory != MAP_FAILED;
}

static void open_round(uint64_t begin_ns)
{
    const char *problem = clear_calls() ? cupti_start(&this_round.first) : CUPTI_HAS_NO_MEMORY;
    if (problem) {
        cupti_records_release();
        give_up(problem);
        return;
    }
    /* Registered after CUDA's and CUPTI's own handlers, it runs while they still work. */
    if (!has_started)
        (void)atexit(close_round_at_exit);
    has_started = true;
    this_round.calls = calls;
    this_round.step_count = 0;
    add_step(begin_ns);
    gpu_times_round_is_open = true;
}

/* Starting or stopping CUPTI may wait for the GPU, which would break a graph's capture. */
static void advance(uint64_t step, uint64_t begin_ns)
{
    if (gpu_times_are_on()) {
        this_round.steps[this_round.step_count - 1].was_slowed = step_was_slowed;
        if (this_round.step_count < planned_steps)
            add_step(begin_ns);
        else if (!streams_any_is_capturing())
            close_round();
        return;
    }
    if (!has_started)
        room = config.max_size / SHARE_OF_MAX_SIZE;
    is_due |= begins_round(step);
    if (is_due && room > 0 && !recorder_only_counts() && !streams_any_is_capturing()) {
        is_due = false;
        open_round(begin_ns);
    }
}

void gpu_times_begin_step(uint64_t step, uint64_t begin_ns)
{
    if (!config.wants_gpu_times || was_given_up || !recorder_owns_process())
        return;
    int cancel_state = take_lock();
    if (why_cupti_is_off_limits)
        give_up(why_cupti_is_off_limits);
    else if (config.examine_all)
        give_up("--detail all leaves no step without the recorder's own cost");
    else
        advance(step, begin_ns);
    release_lock(cancel_state);
}

void gpu_times_note_slowed(void)
{
    if (gpu_times_are_on())
        step_was_slowed = true;
}

uint32_t gpu_times_call_begin(void)
{
    /* End the round early if its buffers are filling up. A step may hold a whole evaluation, or
     * never end. */
    if ((cupti_records_are_half_full() || calls_tagged > ROUND_MAX_CALLS / 2) &&
        !streams_any_is_capturing()) {
        close_round_if_open();
        return 0;
    }
    uint32_t tag = ++calls_tagged;
    if (tag >= ROUND_MAX_CALLS)
        return 0;
    atomic_store_explicit(&calls[tag].thread, recorder_thread_id(), memory_order_relaxed);
    cupti_tag(tag);
    return tag;
}

void gpu_times_call_end(void)
{
    int saved_errno = errno;
    cupti_untag();
    errno = saved_errno;
}

void gpu_times_count_launch(uint32_t tag)
{
    atomic_store_explicit(&calls[tag].launch, ++launches, memory_order_relaxed);
}

void gpu_times_release_cupti(void)
{
    if (!config.wants_gpu_times || !recorder_enter())
        return;
    int cancel_state = take_lock();
    if (gpu_times_are_on() && recorder_owns_process())
        close_round();
    why_cupti_is_off_limits = CUPTI_IS_TAKEN;
    release_lock(cancel_state);
    recorder_leave();
}

void gpu_times_stop_if_unrecorded(void)
{
    if (recorder_is_entered || streams_any_is_capturing())
        return;
    int saved_errno = errno;
    recorder_is_entered = true;
    close_round_if_open();
    recorder_is_entered = false;
    errno = saved_errno;
}

void gpu_times_finish(void)
{
    if (!config.wants_gpu_times || has_window || !progress_is_training())
        return;
    if (why_cupti_is_off_limits)
        give_up(why_cupti_is_off_limits);
    else if (gpu_times_are_on())
        give_up("the process left by _exit while the GPU was watched");
    else if (recorder_only_counts() && !why_untimed)
        give_up("the trace reached --max-size first");
    else
        give_up(why_untimed ? why_untimed : "the run ended before step 6, the first that is timed");
}

/* CUPTI's thread is not in the child, so a flush there would wait for ever. */
void gpu_times_reset_after_fork(void)
{
    if (has_started || pthread_mutex_trylock(&lock) != 0)
        why_cupti_is_off_limits = "the process was forked from one that used CUPTI";
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    gpu_times_round_is_open = has_window = is_due = false;
    was_given_up = false;
    why_untimed = NULL;
}
