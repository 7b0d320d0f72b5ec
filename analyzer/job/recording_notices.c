#include "job/recording_notices.h"

#include "base/text.h"
#include "model/tail.h"

static enum notice_id notice_for_gap(enum gap_kind kind)
{
    switch (kind) {
    case GAP_NO_CUDA_CALLS:
        return NOTICE_HIDDEN_CUDA_CALLS;
    case GAP_UNKNOWN_PYTHON:
        return NOTICE_UNKNOWN_PYTHON;
    case GAP_NO_NATIVE_STACKS:
        return NOTICE_NO_NATIVE_STACKS;
    case GAP_HOOK_POINT:
        return NOTICE_MISSING_HOOK_POINT;
    case GAP_NULL_DEVICE_CALL:
        return NOTICE_UNIMPLEMENTED_CALL;
    case GAP_STEP_AT:
        return NOTICE_STEP_AT_MISSED;
    case GAP_HOST_MEMORY:
        return NOTICE_HOST_MEMORY_UNREADABLE;
    case GAP_COUNTED_CALLS:
        return NOTICE_COUNT_MISSED;
    case GAP_HOST_ALLOCS:
        return NOTICE_NO_HOST_ALLOCS;
    case GAP_NO_VALUES:
        return NOTICE_NO_VALUES;
    case GAP_MAX_SIZE:
        return NOTICE_LOST_COUNTS;
    case GAP_GPU_TIMES:
        return NOTICE_NO_GPU_TIMES;
    case GAP_NO_HISTORY:
        return NOTICE_NO_HISTORY;
    case GAP_LATE_HISTORY:
        return NOTICE_LATE_HISTORY;
    case GAP_BLOCK_SIZES:
        return NOTICE_BLOCK_SIZES;
    case GAP_PYTHON_FRAMES_ONLY:
        return NOTICE_PYTHON_FRAMES_ONLY;
    case GAP_DYNAMO:
        return NOTICE_UNKNOWN_DYNAMO;
    case GAP_OPERATORS:
        return NOTICE_UNREADABLE_OPERATORS;
    case GAP_SAMPLES:
        return NOTICE_NO_SAMPLES;
    case GAP_PILES:
        return NOTICE_UNSEEN_GROWTH;
    default:
        return NOTICE_UNKNOWN_GAP;
    }
}

static void add_gaps(GPtrArray *notices, const Trace *trace)
{
    for (guint i = 0; i < trace->gaps->len; i++) {
        const struct trace_gap *gap = &g_array_index(trace->gaps, struct trace_gap, i);
        if (gap->kind != GAP_MAX_SIZE || !trace->totals)
            notices_add_detail(notices, notice_for_gap(gap->kind), gap->detail);
    }
}

void notices_for_ending(GPtrArray *notices, const Trace *trace)
{
    if (trace->ending == TRACE_UNFINISHED)
        notices_add(notices, NOTICE_UNFINISHED_TRACE, trace->name);
    else if (trace->passed_limit.what)
        notices_add(notices, NOTICE_TRACE_PAST_LIMIT, trace->name, trace->passed_limit.most,
                    trace->passed_limit.what, trace->whole_bytes);
    else if (trace->ending == TRACE_TRUNCATED)
        notices_add(notices, NOTICE_TRUNCATED_TRACE, trace->name, trace->whole_bytes);
    else if (trace->ending != TRACE_FINISHED)
        notices_add(notices, NOTICE_DAMAGED_TRACE, trace->name, trace->whole_bytes);
    else if (trace->exit_status != 0)
        notices_add(notices, NOTICE_JOB_FAILED, trace->program, trace->exit_status);
}

static void add_calls_not_run(GPtrArray *notices, const Trace *trace, const Timeline *timeline)
{
    const struct event *first_failure = NULL;
    guint64 failed = 0, captured = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind == EVENT_FAILED_CALL && failed++ == 0)
            first_failure = event;
        captured += event->record.kind == EVENT_CAPTURED_CALL ? event->count : 0;
    }
    if (first_failure)
        notices_add(notices, NOTICE_FAILED_CALLS, failed, text_plural(failed),
                    first_failure->stack ? first_failure->stack->frame->function : "unnamed",
                    first_failure->record.amount);
    if (captured && !(trace->process.flags & PROCESS_SEES_ALL_WORK))
        notices_add(notices, NOTICE_CAPTURED_CALLS, captured, text_plural(captured));
}

void notices_for_rank(GPtrArray *notices, const Trace *trace, const Timeline *timeline)
{
    add_gaps(notices, trace);
    if (timeline->compiles.are_missing &&
        !(trace->process.flags & (PROCESS_FROM_PROFILE | PROCESS_FROM_SNAPSHOT)) &&
        !trace_has_gap(trace, GAP_DYNAMO))
        notices_add_detail(notices, NOTICE_UNKNOWN_DYNAMO,
                           trace->process.flags & PROCESS_SEES_COMPILES
                               ? "compiled code was called, but not seen being compiled or run"
                               : "an earlier release recorded it");
    add_calls_not_run(notices, trace, timeline);
}

void notices_for_bystander(GPtrArray *notices, const Trace *trace)
{
    /* A cut or damaged file may have held any amount of work. So may one that was begun and has no
     * events yet. */
    if (trace->ending == TRACE_TRUNCATED || trace->ending == TRACE_DAMAGED ||
        (trace->ending == TRACE_UNFINISHED && trace->events->len == 0))
        notices_for_ending(notices, trace);
    /* Python launchers and workers load the driver just by importing PyTorch. */
    if (!g_str_has_prefix(trace->program, "python") && trace_has_gap(trace, GAP_NO_CUDA_CALLS))
        notices_add(notices, NOTICE_BYSTANDER_LOADED_CUDA, trace->program);
}

static void add_profiled_steps(GPtrArray *notices, const struct steady *steady)
{
    if (steady->timeline->step_source == STEPS_NOT_FOUND)
        notices_add(notices, NOTICE_PROFILE_WITHOUT_STEPS);
    else if (steady->count < PROFILED_STEPS_FOR_A_GATE)
        notices_add(notices, NOTICE_TOO_FEW_PROFILED_STEPS, steady->count,
                    text_plural(steady->count), PROFILED_STEPS_FOR_A_GATE,
                    PROFILED_STEPS_FOR_A_GATE - steady->count);
}

void notices_for_steps(GPtrArray *notices, const Trace *trace, const struct steady *steady)
{
    enum step_source source = steady->timeline->step_source;
    if (trace_is_profile(trace)) {
        add_profiled_steps(notices, steady);
        return;
    }
    if (tail_steps(trace) > 0 && steady->count + steady->compiling < STEADY_STEPS_FOR_A_GATE) {
        notices_add(notices, NOTICE_TOO_FEW_STEPS_BEFORE_MAX_SIZE, steady->count,
                    text_plural(steady->count), STEADY_STEPS_FOR_A_GATE);
        return;
    }
    if (trace->step_at[0] && source != STEPS_NAMED)
        notices_add(notices, NOTICE_STEP_AT_UNMATCHED, trace->step_at,
                    source == STEPS_FROM_OPTIMIZER ? " Optimizer steps are used instead." : "");
    else if (source == STEPS_NOT_FOUND)
        notices_add(notices, NOTICE_NO_STEPS);
    if (source != STEPS_NOT_FOUND && steady->count + steady->compiling < STEADY_STEPS_FOR_A_GATE)
        notices_add(notices, NOTICE_TOO_FEW_STEPS, steady->count, text_plural(steady->count),
                    STEADY_STEPS_FOR_A_GATE,
                    MAX(steady->warm_up, LEAST_WARM_UP_STEPS) + steady->merged +
                        STEADY_STEPS_FOR_A_GATE);
}

void notices_for_job(GPtrArray *notices, const Roster *roster, GArray *unfinished,
                     gboolean is_profile)
{
    g_autofree char *missing = text_ranges(roster->missing);
    g_autofree char *cut_short = text_ranges(unfinished);
    g_autofree char *repeated = text_ranges(roster->repeated);
    guint superseded = 0;
    for (guint i = 0; i < roster->processes->len; i++)
        superseded += ((const struct process *)roster->processes->pdata[i])->is_superseded;
    if (missing && is_profile)
        notices_add(notices, NOTICE_MISSING_PROFILE, text_rank_noun(missing), missing,
                    roster->world_size);
    else if (missing)
        notices_add(notices, NOTICE_MISSING_RANK, text_rank_noun(missing), missing,
                    roster->world_size);
    if (repeated)
        notices_add(notices, NOTICE_REPEATED_RANK, text_rank_noun(repeated), repeated);
    if (cut_short)
        notices_add(notices, NOTICE_UNFINISHED_RANKS, text_rank_noun(cut_short), cut_short);
    if (superseded > 0)
        notices_add(notices, NOTICE_RESTARTED, superseded, superseded == 1 ? " is" : "s are");
}

void notices_for_directory(GPtrArray *notices, const char *directory)
{
    g_autofree char *foreign = trace_describe_foreign(directory);
    if (foreign)
        notices_add(notices, NOTICE_FOREIGN_FILE, foreign);
}

void notices_for_names(GPtrArray *notices, const Names *names, gboolean saves)
{
    g_autoptr(GError) error = NULL;
    if (saves && !names_save(names, &error))
        notices_add(notices, NOTICE_NAMES_NOT_SAVED, error->message);
    const GPtrArray *problems = names_problems(names);
    for (guint i = 0; i < problems->len; i++)
        notices_add(notices, NOTICE_MISSING_NAMES, (const char *)problems->pdata[i], NAMES_FILE);
}
