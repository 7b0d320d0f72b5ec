#include "rank/notices.h"

#include <string.h>

#include "base/text.h"
#include "model/tail.h"

#define STATIC_RUNTIME_ADVICE                                                               \
    "nvcc links the CUDA runtime statically by default, which hides its calls: build with " \
    "-cudart shared."

static void notice_free(void *data)
{
    g_free(((struct notice *)data)->message);
    g_free(data);
}

GPtrArray *notices_new(void)
{
    return g_ptr_array_new_with_free_func(notice_free);
}

void notices_add(GPtrArray *notices, const char *kind, enum effect effect, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    for (guint i = 0; i < notices->len; i++) {
        struct notice *known = notices->pdata[i];
        if (strcmp(known->message, message) == 0) {
            known->processes++;
            return;
        }
    }
    struct notice notice = {kind, effect, g_steal_pointer(&message), 1};
    g_ptr_array_add(notices, g_memdup2(&notice, sizeof notice));
}

/* Each message is the text before the gap's detail, and the text after it. */
static const struct {
    const char *kind;
    const char *before;
    const char *after;
} gap_texts[GAP_KIND_COUNT] = {
    [0] = {"unknown-gap",
           "The recorder noted a gap that only a newer stalltrace can explain: ", "."},
    [GAP_NO_CUDA_CALLS] = {"no-cuda-calls",
                           "The job loaded the CUDA driver, but no CUDA call was seen. ",
                           STATIC_RUNTIME_ADVICE},
    [GAP_UNKNOWN_PYTHON] = {"unknown-python", "Python ",
                            " is not supported (CPython 3.10 to 3.14 is), so stacks have no Python "
                            "frames, and Python hooks are neither counted nor traced."},
    [GAP_NO_NATIVE_STACKS] = {"no-native-stacks", "Stacks have no native frames: ", "."},
    [GAP_HOOK_POINT] = {"missing-hook-point", "This PyTorch lacks the hook point for ", "."},
    [GAP_NULL_DEVICE_CALL] = {"unimplemented-call", "The null device does not implement ",
                              ", so the job may not have run as it would on a GPU."},
    [GAP_STEP_AT] = {"step-at", "--step-at may have missed steps: ", "."},
    [GAP_HOST_MEMORY] = {"host-memory-unreadable", "process_vm_readv failed (",
                         "), so repeated uploads and copies of kind cudaMemcpyDefault may be "
                         "missed."},
    [GAP_COUNTED_CALLS] = {"count", "--count may have missed calls: ", "."},
    [GAP_HOST_ALLOCS] = {"no-host-allocs",
                         "Host allocations are not counted, so scans in C are not looked for: "
                         "another allocator is linked in, or comes first in LD_PRELOAD",
                         "."},
    [GAP_NO_VALUES] = {"no-values", "The null device fell back to zeros for values: ",
                       ". With zeros a job may skip work that it does on a GPU. Record again with "
                       "that put right, or choose zeros with --values zeros."},
    [GAP_MAX_SIZE] = {"lost-counts", "The counts that were to follow are missing: ", "."},
    [GAP_GPU_TIMES] = {"no-gpu-times", "GPU times are missing: ", "."},
    [GAP_NO_HISTORY] =
        {"no-history", "The snapshot has no history to replay (",
         "). What was allocated when it was taken is shown, and the peak may have been higher."},
    [GAP_LATE_HISTORY] = {"late-history",
                          "The history was turned on late, or passed max_entries. The peak is the "
                          "highest in it, and an earlier one may have been higher",
                          "."},
    [GAP_BLOCK_SIZES] = {"block-sizes", "The peak may differ from PyTorch's own figure: ", "."},
    [GAP_PYTHON_FRAMES_ONLY] =
        {"python-frames-only",
         "The snapshot has only Python's frames, so what was allocated with none is taken for "
         "BACKWARD. Record with stacks=\"all\" to see the operations",
         "."},
};

static enum effect effect_of_gap(enum gap_kind kind)
{
    switch (kind) {
    case GAP_HOST_ALLOCS:  /* they are evidence for notes alone */
    case GAP_GPU_TIMES:    /* times decide no verdict */
    case GAP_LATE_HISTORY: /* a snapshot is judged for the time that it covers */
    case GAP_BLOCK_SIZES:
    case GAP_PYTHON_FRAMES_ONLY:
        return EFFECT_NONE;
    case GAP_NO_VALUES: /* every call was seen, but true values may lead to others */
        return EFFECT_INCONCLUSIVE;
    default:
        return EFFECT_INCOMPLETE;
    }
}

static void add_gaps(GPtrArray *notices, const Trace *trace)
{
    for (guint i = 0; i < trace->gaps->len; i++) {
        const struct trace_gap *gap = &g_array_index(trace->gaps, struct trace_gap, i);
        guint kind = (guint)gap->kind < GAP_KIND_COUNT ? gap->kind : 0;
        if (kind == GAP_MAX_SIZE && trace->totals)
            continue;
        notices_add(notices, gap_texts[kind].kind, effect_of_gap(kind), "%s%s%s",
                    gap_texts[kind].before, gap->detail, gap_texts[kind].after);
    }
}

void notices_for_ending(GPtrArray *notices, const Trace *trace)
{
    if (trace->ending == TRACE_UNFINISHED)
        notices_add(notices, "unfinished-trace", EFFECT_INCOMPLETE,
                    "%s has no end record: the process was killed or is still running, or the file "
                    "is truncated. What it holds is reported.",
                    trace->name);
    else if (trace->passed_limit.what)
        notices_add(notices, "damaged-trace", EFFECT_INCOMPLETE,
                    "%s passes the limit of %u %s at byte %zu. What comes before is reported.",
                    trace->name, trace->passed_limit.most, trace->passed_limit.what,
                    trace->whole_bytes);
    else if (trace->ending != TRACE_FINISHED)
        notices_add(notices, trace->ending == TRACE_TRUNCATED ? "truncated-trace" : "damaged-trace",
                    EFFECT_INCOMPLETE, "%s is %s after byte %zu%s. What comes before is reported.",
                    trace->name, trace->ending == TRACE_TRUNCATED ? "truncated" : "damaged",
                    trace->whole_bytes,
                    trace->ending == TRACE_TRUNCATED ? ", or its job is still running" : "");
    else if (trace->exit_status != 0)
        notices_add(notices, "job-failed", EFFECT_INCONCLUSIVE, "%s exited with status %d.",
                    trace->program, trace->exit_status);
}

static void add_calls_not_run(GPtrArray *notices, const Timeline *timeline)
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
        notices_add(notices, "failed-calls", EFFECT_NONE,
                    "Not counted: %" G_GUINT64_FORMAT " CUDA call%s that failed. The first was %s, "
                    "with error %" G_GUINT64_FORMAT ".",
                    failed, text_plural(failed),
                    first_failure->stack ? first_failure->stack->frame->function : "unnamed",
                    first_failure->record.amount);
    if (captured)
        notices_add(notices, "captured-calls", EFFECT_NONE,
                    "Not counted: %" G_GUINT64_FORMAT " call%s captured into CUDA graphs. A replay "
                    "counts as one launch.",
                    captured, text_plural(captured));
}

void notices_for_rank(GPtrArray *notices, const Trace *trace, const Timeline *timeline)
{
    add_gaps(notices, trace);
    add_calls_not_run(notices, timeline);
}

void notices_for_bystander(GPtrArray *notices, const Trace *trace)
{
    /* A cut or damaged file may have held any amount of work. So may one that a rank began. */
    if (trace->ending == TRACE_TRUNCATED || trace->ending == TRACE_DAMAGED ||
        (trace->ending == TRACE_UNFINISHED && trace->events->len == 0))
        notices_for_ending(notices, trace);
    /* Python launchers and workers load the driver just by importing PyTorch. */
    if (!g_str_has_prefix(trace->program, "python") && trace_has_gap(trace, GAP_NO_CUDA_CALLS))
        notices_add(notices, "no-cuda-calls", EFFECT_NONE,
                    "%s loaded the CUDA driver, but none of its calls were seen. If it uses the "
                    "GPU: " STATIC_RUNTIME_ADVICE,
                    trace->program);
}

static void add_profiled_steps(GPtrArray *notices, const struct steady *steady)
{
    if (steady->timeline->step_source == STEPS_NOT_FOUND)
        notices_add(notices, "no-steps", EFFECT_INCONCLUSIVE,
                    "The profile has no steps, so start-up cannot be told from the loop. Give the "
                    "profiler a schedule, and call its step().");
    else if (steady->count < PROFILED_STEPS_FOR_A_GATE)
        notices_add(notices, "too-few-steps", EFFECT_INCONCLUSIVE,
                    "Only %u steady step%s: a gate needs %d of a profile, so profile %u more.",
                    steady->count, text_plural(steady->count), PROFILED_STEPS_FOR_A_GATE,
                    PROFILED_STEPS_FOR_A_GATE - steady->count);
}

void notices_for_steps(GPtrArray *notices, const Trace *trace, const struct steady *steady)
{
    enum step_source source = steady->timeline->step_source;
    if (trace_is_profile(trace)) {
        add_profiled_steps(notices, steady);
        return;
    }
    if (tail_steps(trace) > 0 && steady->count < STEADY_STEPS_FOR_A_GATE) {
        notices_add(notices, "too-few-steps", EFFECT_INCONCLUSIVE,
                    "Only %u steady step%s had stacks: a gate needs %d, so raise --max-size.",
                    steady->count, text_plural(steady->count), STEADY_STEPS_FOR_A_GATE);
        return;
    }
    if (trace->step_at[0] && source != STEPS_NAMED)
        notices_add(notices, "step-at", EFFECT_INCONCLUSIVE,
                    "--step-at %s matched no Python function and no NVTX range (NVTX is not heard "
                    "while another tool holds NVTX_INJECTION64_PATH).%s",
                    trace->step_at,
                    source == STEPS_FROM_OPTIMIZER ? " Optimizer steps are used instead." : "");
    else if (source == STEPS_NOT_FOUND)
        notices_add(
            notices, "no-steps", EFFECT_INCONCLUSIVE,
            "No steps were found, so start-up cannot be told from the loop. With no PyTorch "
            "optimizer, name a step with --step-at or call stalltrace_step(). If the optimizer's "
            "step is compiled, try --step-at zero_grad.");
    if (source != STEPS_NOT_FOUND && steady->count < STEADY_STEPS_FOR_A_GATE)
        notices_add(notices, "too-few-steps", EFFECT_INCONCLUSIVE,
                    "Only %u steady step%s: a gate needs %d, so run at least %u steps.",
                    steady->count, text_plural(steady->count), STEADY_STEPS_FOR_A_GATE,
                    MAX(steady->warm_up, LEAST_WARM_UP_STEPS) + steady->merged +
                        STEADY_STEPS_FOR_A_GATE);
}

enum effect notices_worst(const GPtrArray *notices)
{
    enum effect worst = EFFECT_NONE;
    for (guint i = 0; i < notices->len; i++)
        worst = MAX(worst, ((const struct notice *)notices->pdata[i])->effect);
    return worst;
}

gboolean notices_have(const GPtrArray *notices, const char *kind)
{
    for (guint i = 0; i < notices->len; i++)
        if (strcmp(((const struct notice *)notices->pdata[i])->kind, kind) == 0)
            return TRUE;
    return FALSE;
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
        notices_add(notices, "missing-rank", EFFECT_NONE,
                    "No profile of %s %s, of %u, was imported.", text_rank_noun(missing), missing,
                    roster->world_size);
    else if (missing)
        notices_add(notices, "missing-rank", EFFECT_INCOMPLETE,
                    "There is no trace of %s %s, of %u. The others are reported. Name every "
                    "host's directory, and check that LD_PRELOAD reached each host.",
                    text_rank_noun(missing), missing, roster->world_size);
    if (repeated)
        notices_add(notices, "repeated-rank", EFFECT_NONE,
                    "Several processes have %s %s, so these traces are of more than one job. "
                    "Traffic and mismatches can only be trusted in a report of one.",
                    text_rank_noun(repeated), repeated);
    if (cut_short)
        notices_add(notices, "unfinished-trace", EFFECT_INCOMPLETE,
                    "There is no end record for %s %s: killed, still running, or truncated. What "
                    "is there is reported.",
                    text_rank_noun(cut_short), cut_short);
    if (superseded > 0)
        notices_add(notices, "restarted", EFFECT_NONE,
                    "The job was restarted. Its last attempt is reported, and %u earlier trace%s "
                    "left out.",
                    superseded, superseded == 1 ? " is" : "s are");
}

void notices_for_directory(GPtrArray *notices, const char *directory)
{
    g_autofree char *foreign = trace_describe_foreign(directory);
    if (foreign)
        notices_add(notices, "foreign-file", EFFECT_NONE, "Left out: %s.", foreign);
}

void notices_for_names(GPtrArray *notices, const Names *names, gboolean saves)
{
    g_autoptr(GError) error = NULL;
    if (saves && !names_save(names, &error))
        notices_add(notices, "names-not-saved", EFFECT_NONE,
                    "Names could not be saved beside the traces, so later reports need the job's "
                    "libraries: %s",
                    error->message);
    const GPtrArray *problems = names_problems(names);
    for (guint i = 0; i < problems->len; i++)
        notices_add(notices, "missing-names", EFFECT_INCOMPLETE,
                    "%s, and its names are not in " NAMES_FILE ". Make the first report where the "
                    "job ran.",
                    (const char *)problems->pdata[i]);
}
