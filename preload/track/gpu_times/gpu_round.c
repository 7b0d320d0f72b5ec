#include "track/gpu_times/gpu_round.h"

#include <pthread.h>
#include <stdlib.h>

#include "track/gpu_times/cupti_records.h"
#include "write/recorder.h"

enum {
    MAX_THREADS = 64,
    MAX_STREAMS = 256,
    /* Two clocks drift apart by less than a thousandth. More means that one was set. */
    DRIFT_DIVISOR = 1000,
    READING_ERROR_NS = 100000,
    WORK_SIZE = sizeof(struct record_header) + sizeof(struct gpu_work_record),
};

struct step_tally {
    uint32_t finished, unfinished;
    uint32_t launches_heard_of;
    uint32_t window_launches_before;
    bool is_timed;
};

/* Too large for a job's stack, and there is one round at a time. */
static struct {
    const struct round *round;
    struct cupti_harvest harvest;
    struct step_tally steps[ROUND_MAX_STEPS];
    struct thread_name {
        uint32_t cuptis, ours;
    } threads[MAX_THREADS];
    size_t thread_count;
    struct stream_start {
        uint32_t device, stream;
        uint64_t start_ns;
    } streams[MAX_STREAMS];
    size_t stream_count;
} sheet;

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
    const struct round *round = sheet.round;
    int64_t since = (int64_t)(cupti_ns - round->first.cupti_ns);
    if (!cupti_ns || since < -(int64_t)round->first.trace_ns)
        return 0;
    __extension__ __int128 drift = (__int128)since * clock_drift(round) /
                                   (int64_t)(round->last.cupti_ns - round->first.cupti_ns);
    return round->first.trace_ns + (uint64_t)(since + (int64_t)drift);
}

static uint32_t our_thread(uint32_t cuptis)
{
    for (size_t i = 0; i < sheet.thread_count; i++)
        if (sheet.threads[i].cuptis == cuptis)
            return sheet.threads[i].ours;
    return 0;
}

static void learn_thread(uint32_t cuptis, uint32_t ours)
{
    if (cuptis && sheet.thread_count < MAX_THREADS && !our_thread(cuptis))
        sheet.threads[sheet.thread_count++] = (struct thread_name){cuptis, ours};
}

static const struct round_call *call_of(const struct cupti_work *work)
{
    return work->tag && work->tag < ROUND_MAX_CALLS ? &sheet.round->calls[work->tag] : NULL;
}

/* CUPTI names threads by pthread_self. It could be told not to, but torch.profiler counts on it. */
static void translate(void)
{
    for (struct cupti_work *work = sheet.harvest.work; work < sheet.harvest.end; work++)
        if (call_of(work))
            learn_thread(work->record.thread, call_of(work)->thread);
    learn_thread((uint32_t)pthread_self(), recorder_thread_id());
    for (struct cupti_work *work = sheet.harvest.work; work < sheet.harvest.end; work++) {
        struct gpu_work_record *record = &work->record;
        const struct round_call *call = call_of(work);
        uint64_t end_ns = on_trace_clock(record->start_ns + record->duration_ns);
        record->start_ns = on_trace_clock(record->start_ns);
        record->duration_ns = end_ns - record->start_ns;
        record->queued_ns = on_trace_clock(record->queued_ns);
        record->thread = call ? call->thread : our_thread(record->thread);
        record->launch = call ? call->launch : 0;
        record->flags |= work->tag ? 0 : GPU_WORK_UNSEEN;
    }
}

/* The step that queued it. With no time at all, the last. */
static size_t step_of(const struct gpu_work_record *work)
{
    const struct round_step *steps = sheet.round->steps;
    uint64_t time_ns = work->queued_ns ? work->queued_ns : work->start_ns;
    size_t step = sheet.round->step_count - 1;
    if (work->launch)
        while (step > 0 && work->launch <= steps[step].launches_before)
            step--;
    else
        while (step > 0 && time_ns && time_ns < steps[step].begin_ns)
            step--;
    return step;
}

/* A launch that CUPTI says nothing of is as unfinished as one without its times. */
static void tally_steps(void)
{
    const struct round *round = sheet.round;
    uint32_t previous_launch = 0;
    for (struct cupti_work *work = sheet.harvest.work; work < sheet.harvest.end; work++) {
        struct step_tally *step = &sheet.steps[step_of(&work->record)];
        step->finished += work->record.start_ns != 0;
        step->unfinished += work->record.start_ns == 0;
        /* A graph's kernels share their launch, and are next to each other. */
        step->launches_heard_of += work->record.launch && work->record.launch != previous_launch;
        previous_launch = work->record.launch;
    }
    for (size_t i = 0; i < round->step_count; i++) {
        uint32_t after =
            i + 1 < round->step_count ? round->steps[i + 1].launches_before : round->launches;
        uint32_t launches = after - round->steps[i].launches_before;
        if (launches > sheet.steps[i].launches_heard_of)
            sheet.steps[i].unfinished += launches - sheet.steps[i].launches_heard_of;
    }
}

static void note_start(const struct gpu_work_record *work)
{
    uint64_t start_ns = work->start_ns;
    struct stream_start *at = sheet.streams, *end = at + sheet.stream_count;
    while (at < end && (at->device != work->device || at->stream != work->stream))
        at++;
    if (at < end && start_ns < at->start_ns)
        at->start_ns = start_ns;
    else if (at == end && sheet.stream_count < MAX_STREAMS)
        sheet.streams[sheet.stream_count++] =
            (struct stream_start){work->device, work->stream, start_ns};
}

/* Until then the GPU may be busy with work that was queued before the round, and would look idle.
 * A stream is past that work once it starts any of the first step's. */
static uint64_t time_of_catching_up(void)
{
    for (struct cupti_work *work = sheet.harvest.work; work < sheet.harvest.end; work++)
        if (step_of(&work->record) == 0 && work->record.start_ns)
            note_start(&work->record);
    uint64_t latest = sheet.stream_count == 0 && sheet.steps[0].unfinished ? UINT64_MAX : 0;
    for (size_t i = 0; i < sheet.stream_count; i++)
        if (sheet.streams[i].start_ns > latest)
            latest = sheet.streams[i].start_ns;
    return latest;
}

/* The last step is only there to show when work resumed. Those before it that the GPU had not
 * finished either are left out, where one that merely lost some times is kept, with their count. */
static size_t count_finished_steps(void)
{
    size_t count = sheet.round->step_count - 1;
    bool lags = sheet.steps[count].unfinished > 0 || sheet.steps[count].finished == 0;
    while (lags && count > 0 && sheet.steps[count - 1].unfinished > 0)
        count--;
    return count;
}

/* Each with the step after it. */
static size_t count_steps_that_fit(uint64_t room)
{
    size_t count = 0;
    for (uint64_t size = 0; count < sheet.round->step_count; count++)
        if ((size += (uint64_t)sheet.steps[count].finished * WORK_SIZE) > room)
            break;
    return count > 0 ? count - 1 : 0;
}

/* The first step pays for starting CUPTI. It, like any after a slowed one, finds the GPU's queue
 * emptier than the job would have left it. */
static bool is_undisturbed(size_t step)
{
    const struct round_step *steps = sheet.round->steps;
    return step > 0 && !steps[step].was_slowed && !steps[step - 1].was_slowed;
}

static enum round_outcome choose_steps(uint64_t room)
{
    const struct round *round = sheet.round;
    uint64_t caught_up_ns = time_of_catching_up();
    size_t finished = count_finished_steps(), fitting = count_steps_that_fit(room);
    bool had_candidate = false, had_known = false, had_timed = false;
    for (size_t i = 1; i + 1 < round->step_count; i++) {
        struct step_tally *step = &sheet.steps[i], *before = step - 1;
        bool is_known =
            is_undisturbed(i) && round->steps[i].begin_ns >= caught_up_ns && i < finished;
        step->is_timed = is_known && i < fitting;
        step->window_launches_before =
            before->is_timed ? before->window_launches_before : round->steps[i].launches_before;
        had_candidate |= is_undisturbed(i);
        had_known |= is_known;
        had_timed |= step->is_timed;
    }
    if (had_known)
        return had_timed ? ROUND_TIMED : ROUND_NO_ROOM;
    return had_candidate ? ROUND_GPU_LAGGED : ROUND_TOO_SHORT;
}

/* Earlier work may run in a window, and the next step's ends its last wait. */
static void write_work(uint64_t *room)
{
    size_t last = sheet.round->step_count - 1;
    while (!sheet.steps[last - 1].is_timed)
        last--;
    for (struct cupti_work *work = sheet.harvest.work; work < sheet.harvest.end; work++) {
        size_t index = step_of(&work->record);
        const struct step_tally *step = &sheet.steps[index];
        struct gpu_work_record record = work->record;
        if (!record.start_ns || index > last)
            continue;
        record.launch =
            record.launch && step->is_timed ? record.launch - step->window_launches_before : 0;
        recorder_write(RECORD_GPU_WORK, &record, sizeof record);
        *room -= WORK_SIZE;
    }
}

/* Nothing says which step a dropped record was of, so every window of the round has the count.
 * Earlier work without times counts too, since it may have run in the window. */
static void write_windows(void)
{
    const struct round_step *steps = sheet.round->steps;
    size_t dropped = sheet.harvest.dropped;
    uint32_t unfinished_before = 0;
    for (size_t i = 0; i < sheet.round->step_count; i++) {
        if (!sheet.steps[i].is_timed) {
            unfinished_before += sheet.steps[i].unfinished;
            continue;
        }
        struct gpu_window_record window = {.begin_ns = steps[i].begin_ns,
                                           .unfinished = unfinished_before,
                                           .dropped = dropped > UINT32_MAX ? UINT32_MAX
                                                                           : (uint32_t)dropped};
        for (; sheet.steps[i].is_timed; i++)
            window.unfinished += sheet.steps[i].unfinished;
        window.end_ns = steps[i].begin_ns;
        recorder_write(RECORD_GPU_WINDOW, &window, sizeof window);
        unfinished_before = sheet.steps[i].unfinished;
    }
}

enum round_outcome gpu_round_write(const struct round *round, uint64_t *room)
{
    memset(&sheet, 0, sizeof sheet);
    sheet.round = round;
    sheet.harvest = cupti_records_end();
    if (clock_jumped(round))
        return ROUND_CLOCK_JUMPED;
    translate();
    tally_steps();
    enum round_outcome outcome = choose_steps(*room);
    if (outcome != ROUND_TOO_SHORT && sheet.harvest.work == sheet.harvest.end)
        return ROUND_NO_WORK;
    if (outcome == ROUND_TIMED) {
        write_work(room);
        write_windows();
    }
    return outcome;
}
