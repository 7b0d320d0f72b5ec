#include "track/tracing/step_tracer.h"

#include <stdatomic.h>

#include "format/trace_walks.h"
#include "track/cuda/streams.h"
#include "track/events/progress.h"
#include "track/gpu_times/gpu_times.h"
#include "track/tracing/trace_function.h"
#include "track/tracing/walks.h"
#include "write/recorder.h"

enum {
    /* This step is warm-up, so no figure includes it. The others are traced only while each shows a
     * repeated walk, to tell it from work that is done once or soon stops. */
    FIRST_STEP = 2,
    SECOND_STEP = 3,
    LAST_STEP = 11,
    /* A rollout may be any length. A stretch is followed further once it has shown something. */
    EVENTS_PER_STRETCH = 250000,
    EVENTS_PER_REPEATING_STRETCH = 2000000,
    /* Micro-batches are alike, so only the first few are traced, and what follows the last. */
    FIRST_STRETCHES = 3,
    MOST_STRETCHES = 8,
};

static struct plan {
    _Atomic uint32_t round;         /* counts the traced steps */
    atomic_bool is_due;             /* this step is one */
    atomic_bool saw_repeat;         /* the latest one did */
    _Atomic uint64_t passes_before; /* in all earlier steps */
    _Atomic uint64_t expected_passes;
    _Atomic uint32_t stretches; /* in this step */
    _Atomic uint32_t next_pass; /* earlier stretches of this step have had their turn */
    atomic_bool is_taken;       /* by the thread that is being traced */
} plan;

static THREAD_LOCAL struct stretch {
    bool is_open;
    uint64_t step, passes_begun;
    struct stretch_record record;
} stretch;
static THREAD_LOCAL python_trace_fn *previous_trace_function;

static python_trace_fn on_event;

void step_tracer_begin_step(uint64_t step)
{
    uint64_t passes = progress.passes_begun;
    uint64_t passes_in_last = passes - atomic_exchange(&plan.passes_before, passes);
    if (passes_in_last > 0)
        plan.expected_passes = passes_in_last;
    plan.is_due = step == FIRST_STEP || step == SECOND_STEP || step == LAST_STEP;
    plan.stretches = plan.next_pass = 0;
}

/* Dynamo replaces Python's evaluator while it compiles, and while compiled code may run. */
static bool must_keep_out(void)
{
    return py.evaluator(py.interpreter()) != py.default_evaluator || streams_any_is_capturing();
}

static bool stretch_has_ended(void)
{
    return stretch.passes_begun != progress.passes_begun || stretch.step != progress_step();
}

static uint32_t passes_in_step(void)
{
    return (uint32_t)(progress.passes_begun - plan.passes_before);
}

static bool stretch_is_due(void)
{
    if (!plan.is_due || progress.phase > 0 || recorder_only_counts())
        return false;
    uint32_t passes = passes_in_step();
    bool is_first_in_step = plan.stretches == 0;
    if (passes < plan.next_pass ||
        (is_first_in_step && progress_step() != FIRST_STEP && !plan.saw_repeat))
        return false;
    return passes < FIRST_STRETCHES ||
           (passes >= plan.expected_passes && plan.stretches < MOST_STRETCHES);
}

static void open_stretch(void)
{
    if (must_keep_out() || atomic_exchange(&plan.is_taken, true))
        return;
    if (plan.stretches++ == 0) {
        plan.round++;
        plan.saw_repeat = false;
    }
    stretch = (struct stretch){true, progress_step(), progress.passes_begun,
                               .record = {.round = plan.round, .passes = passes_in_step()}};
    plan.next_pass = stretch.record.passes + 1;
    gpu_times_note_slowed();
    walks_begin();
    trace_function_install(on_event, &previous_trace_function);
}

static void close_stretch(void)
{
    stretch.is_open = false;
    bool was_in_place = trace_function_remove(on_event, previous_trace_function);
    stretch.record.is_cut = !was_in_place || !stretch_has_ended();
    recorder_write(RECORD_STRETCH, &stretch.record, sizeof stretch.record);
    walks_end();
    if (walks_any_is_repeated())
        plan.saw_repeat = true;
    plan.is_taken = false;
}

static void update(void)
{
    if (stretch.is_open && stretch_has_ended())
        close_stretch();
    if (!stretch.is_open && stretch_is_due())
        open_stretch();
}

static void follow(const void *object, enum python_event event)
{
    if (stretch_has_ended())
        update(); /* a step was ended by name, where the GIL could not be taken */
    if (!stretch.is_open)
        return;
    uint32_t most = walks_any_is_repeated() ? EVENTS_PER_REPEATING_STRETCH : EVENTS_PER_STRETCH;
    if (must_keep_out() || ++stretch.record.events >= most || !walks_follow(object, event))
        close_stretch();
}

/* Events inside the recorder are of the null device's own Python code. */
static int on_event(void *data, void *object, int event, void *argument)
{
    python_trace_fn *previous = previous_trace_function;
    if (!recorder_is_entered && python_runtime()->is_initialized()) {
        if (stretch.is_open && recorder_enter()) {
            follow(object, (enum python_event)event);
            recorder_leave();
        } else {
            trace_function_remove(on_event, previous); /* recording stopped, or this is a fork */
        }
    }
    return previous ? previous(data, object, event, argument) : 0;
}

void step_tracer_update(void)
{
    if (!(stretch.is_open ? stretch_has_ended() : stretch_is_due()) || !python_api_bind() ||
        !python_runtime()->is_initialized() || !python_runtime()->this_thread_state())
        return;
    int gil = py.take_gil();
    update();
    py.give_back_gil(gil);
}

/* A child that trains is traced only if the fork left the walks in one piece. */
void step_tracer_reset_after_fork(void)
{
    plan = (struct plan){.is_taken = plan.is_taken && !stretch.is_open};
    stretch.is_open = false;
}
