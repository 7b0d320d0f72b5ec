#include "track/gpu_times/gpu_round.h"

#include <pthread.h>
#include <stdlib.h>

#include "track/gpu_times/cupti_records.h"
#include "write/recorder.h"

enum {
    MAX_THREADS = 64,
    MAX_STREAMS = 256,
    /* Two clocks drift apart by less than a thousandth. A larger difference means that one of them
     * was set. */
    DRIFT_DIVISOR = 1000,
    READING_ERROR_NS = 100000,
    WORK_SIZE = sizeof(struct record_header) + sizeof(struct gpu_work_record),
};

struct step_tally {
    uint32_t finished, unfinished;
    uint32_t launches_reported;
    uint32_t window_launches_before;
    bool is_timed;
};

/* Too large for a job's stack, and there is one round at a time. */
static struct {
    const struct round *round;
    struct cupti_results results;
    struct step_tally steps[ROUND_MAX_STEPS];
    struct thread_ids {
        uint32_t cupti_id, kernel_id;
    } threads[MAX_THREADS];
    size_t thread_count;
    struct stream_start {
        uint32_t device, stream;
        uint64_t start_ns;
    } streams[MAX_STREAMS];
    size_t stream_count;
} scratch;

static int64_t clock_drift(const struct round *round)
{
    return (int64_t)((round->last.trace_ns - round->first.trace_ns) -
                     (round->last.cupti_ns - round->first.cupti_ns));
}

static bool clock_jumped(const struct round *round)
{
    uint64_t length = round->last.trace_ns - round->first.trace_ns;
    return round->last.cupti_ns <= round->first.cupti_ns ||
           (uint64_t)llabs(clock_drift(round)) > READING_ERROR_NS + length / DRIFT_DIVISOR;
}

/* 0 for no time, or for one from before the process. */
static uint64_t on_trace_clock(uint64_t cupti_ns)
{
    const struct round *round = scratch.round;
    int64_t since = (int64_t)(cupti_ns - round->first.cupti_ns);
    if (!cupti_ns || since < -(int64_t)round->first.trace_ns)
        return 0;
    __extension__ __int128 drift = (__int128)since * clock_drift(round) /
                                   (int64_t)(round->last.cupti_ns - round->first.cupti_ns);
    return round->first.trace_ns + (uint64_t)(since + (int64_t)drift);
}

static uint32_t kernel_id_of(uint32_t cupti_id)
{
    for (size_t i = 0; i < scratch.thread_count; i++)
        if (scratch.threads[i].cupti_id == cupti_id)
            return scratch.threads[i].kernel_id;
    return 0;
}

static void learn_thread(uint32_t cupti_id, uint32_t kernel_id)
{
    if (cupti_id && scratch.thread_count < MAX_THREADS && !kernel_id_of(cupti_id))
        scratch.threads[scratch.thread_count++] = (struct thread_ids){cupti_id, kernel_id};
}

static const struct round_call *call_of(const struct cupti_work *work)
{
    return work->tag && work->tag < ROUND_MAX_CALLS ? &scratch.round->calls[work->tag] : NULL;
}

/* CUPTI identifies threads by pthread_self, and the trace by their kernel ids. CUPTI has a setting
 * for that, but torch.profiler relies on the default. */
static void convert_times_and_threads(void)
{
    for (struct cupti_work *work = scratch.results.work; work < scratch.results.end; work++)
        if (call_of(work))
            learn_thread(work->record.thread, call_of(work)->thread);
    learn_thread((uint32_t)pthread_self(), recorder_thread_id());
    for (struct cupti_work *work = scratch.results.work; work < scratch.results.end; work++) {
        struct gpu_work_record *record = &work->record;
        const struct round_call *call = call_of(work);
        uint64_t end_ns = on_trace_clock(record->start_ns + record->duration_ns);
        record->start_ns = on_trace_clock(record->start_ns);
        record->duration_ns = end_ns - record->start_ns;
        record->queued_ns = on_trace_clock(record->queued_ns);
        record->thread = call ? call->thread : kernel_id_of(record->thread);
        record->launch = call ? call->launch : 0;
        record->flags |= work->tag ? 0 : GPU_WORK_UNSEEN;
    }
}

/* The step that queued the work. Work with no time at all is given to the last step. */
static size_t step_of(const struct gpu_work_record *work)
{
    const struct round_step *steps = scratch.round->steps;
    uint64_t time_ns = work->queued_ns ? work->queued_ns : work->start_ns;
    size_t step = scratch.round->step_count - 1;
    if (work->launch)
        while (step > 0 && work->launch <= steps[step].launches_before)
            step--;
    else
        while (step > 0 && time_ns && time_ns < steps[step].begin_ns)
            step--;
    return step;
}

/* A launch that has no record from CUPTI counts as unfinished, like one whose record has no
 * times. */
static void tally_steps(void)
{
    const struct round *round = scratch.round;
    uint32_t previous_launch = 0;
    for (struct cupti_work *work = scratch.results.work; work < scratch.results.end; work++) {
        struct step_tally *step = &scratch.steps[step_of(&work->record)];
        step->finished += work->record.start_ns != 0;
        step->unfinished += work->record.start_ns == 0;
        /* A graph's kernels share their launch, and are next to each other. */
        step->launches_reported += work->record.launch && work->record.launch != previous_launch;
        previous_launch = work->record.launch;
    }
    for (size_t i = 0; i < round->step_count; i++) {
        uint32_t after =
            i + 1 < round->step_count ? round->steps[i + 1].launches_before : round->launches;
        uint32_t launches = after - round->steps[i].launches_before;
        if (launches > scratch.steps[i].launches_reported)
            scratch.steps[i].unfinished += launches - scratch.steps[i].launches_reported;
    }
}

static void note_start(const struct gpu_work_record *work)
{
    uint64_t start_ns = work->start_ns;
    struct stream_start *at = scratch.streams, *end = at + scratch.stream_count;
    while (at < end && (at->device != work->device || at->stream != work->stream))
        at++;
    if (at < end && start_ns < at->start_ns)
        at->start_ns = start_ns;
    else if (at == end && scratch.stream_count < MAX_STREAMS)
        scratch.streams[scratch.stream_count++] =
            (struct stream_start){work->device, work->stream, start_ns};
}

/* When the GPU finished the work that was queued before the round. That work has no records, so
 * until then the GPU would look idle. A stream has finished it once it starts any work of the first
 * step. */
static uint64_t time_of_catching_up(void)
{
    for (struct cupti_work *work = scratch.results.work; work < scratch.results.end; work++)
        if (step_of(&work->record) == 0 && work->record.start_ns)
            note_start(&work->record);
    uint64_t latest = scratch.stream_count == 0 && scratch.steps[0].unfinished ? UINT64_MAX : 0;
    for (size_t i = 0; i < scratch.stream_count; i++)
        if (scratch.streams[i].start_ns > latest)
            latest = scratch.streams[i].start_ns;
    return latest;
}

/* The last step is never timed: it only shows when work resumed. If the GPU had not finished it,
 * the unfinished steps just before it are left out too. Any other step with unfinished work has
 * only lost some times, so it is kept and the loss is counted. */
static size_t count_finished_steps(void)
{
    size_t count = scratch.round->step_count - 1;
    bool lags = scratch.steps[count].unfinished > 0 || scratch.steps[count].finished == 0;
    while (lags && count > 0 && scratch.steps[count - 1].unfinished > 0)
        count--;
    return count;
}

/* How many steps can be timed within `room` bytes. The step after the last timed one must fit
 * too. */
static size_t count_steps_that_fit(uint64_t room)
{
    size_t count = 0;
    for (uint64_t size = 0; count < scratch.round->step_count; count++) {
        size += (uint64_t)scratch.steps[count].finished * WORK_SIZE;
        if (size > room)
            break;
    }
    return count > 0 ? count - 1 : 0;
}

/* The first step is slowed by starting CUPTI. A step that follows a slowed one is disturbed too,
 * because it finds the GPU's queue emptier than usual. */
static bool is_undisturbed(size_t step)
{
    const struct round_step *steps = scratch.round->steps;
    return step > 0 && !steps[step].was_slowed && !steps[step - 1].was_slowed;
}

static enum round_outcome choose_steps(uint64_t room)
{
    const struct round *round = scratch.round;
    uint64_t caught_up_ns = time_of_catching_up();
    size_t finished = count_finished_steps(), fitting = count_steps_that_fit(room);
    bool had_candidate = false, had_complete = false, had_timed = false;
    for (size_t i = 1; i + 1 < round->step_count; i++) {
        struct step_tally *step = &scratch.steps[i], *before = step - 1;
        bool is_complete =
            is_undisturbed(i) && round->steps[i].begin_ns >= caught_up_ns && i < finished;
        step->is_timed = is_complete && i < fitting;
        step->window_launches_before =
            before->is_timed ? before->window_launches_before : round->steps[i].launches_before;
        had_candidate |= is_undisturbed(i);
        had_complete |= is_complete;
        had_timed |= step->is_timed;
    }
    if (had_complete)
        return had_timed ? ROUND_TIMED : ROUND_NO_ROOM;
    return had_candidate ? ROUND_GPU_LAGGED : ROUND_TOO_SHORT;
}

/* Also writes the steps before a window, whose work may run inside it, and the step after, whose
 * work ends the window's last idle gap. */
static void write_work(uint64_t *room)
{
    size_t last = scratch.round->step_count - 1;
    while (!scratch.steps[last - 1].is_timed)
        last--;
    for (struct cupti_work *work = scratch.results.work; work < scratch.results.end; work++) {
        size_t index = step_of(&work->record);
        const struct step_tally *step = &scratch.steps[index];
        struct gpu_work_record record = work->record;
        if (!record.start_ns || index > last)
            continue;
        record.launch =
            record.launch && step->is_timed ? record.launch - step->window_launches_before : 0;
        recorder_write(RECORD_GPU_WORK, &record, sizeof record);
        *room -= WORK_SIZE;
    }
}

/* A dropped record's step is not known, so every window of the round gets the whole count.
 * Unfinished work from before a window counts too, since it may have run inside it. */
static void write_windows(void)
{
    const struct round_step *steps = scratch.round->steps;
    size_t dropped = scratch.results.dropped;
    uint32_t unfinished_before = 0;
    for (size_t i = 0; i < scratch.round->step_count; i++) {
        if (!scratch.steps[i].is_timed) {
            unfinished_before += scratch.steps[i].unfinished;
            continue;
        }
        struct gpu_window_record window = {.begin_ns = steps[i].begin_ns,
                                           .unfinished = unfinished_before,
                                           .dropped = dropped > UINT32_MAX ? UINT32_MAX
                                                                           : (uint32_t)dropped};
        for (; scratch.steps[i].is_timed; i++)
            window.unfinished += scratch.steps[i].unfinished;
        window.end_ns = steps[i].begin_ns;
        recorder_write(RECORD_GPU_WINDOW, &window, sizeof window);
        unfinished_before = scratch.steps[i].unfinished;
    }
}

enum round_outcome gpu_round_write(const struct round *round, uint64_t *room)
{
    memset(&scratch, 0, sizeof scratch);
    scratch.round = round;
    scratch.results = cupti_records_end();
    if (clock_jumped(round))
        return ROUND_CLOCK_JUMPED;
    convert_times_and_threads();
    tally_steps();
    enum round_outcome outcome = choose_steps(*room);
    if (outcome != ROUND_TOO_SHORT && scratch.results.work == scratch.results.end)
        return ROUND_NO_WORK;
    if (outcome == ROUND_TIMED) {
        write_work(room);
        write_windows();
    }
    return outcome;
}
