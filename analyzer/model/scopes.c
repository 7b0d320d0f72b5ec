/* Names hooks and their call trees, and puts each summary in its step and its backward pass. */
#include "base/containers.h"
#include "base/sample.h"
#include "model/timeline_parts.h"

static const struct frame *frame_numbered(const GPtrArray *stacks, guint32 number)
{
    const struct stack *stack = stacks->pdata[number];
    return stack ? stack->frame : NULL;
}

static void add_hooks(Timeline *timeline, const Trace *trace, const GPtrArray *stacks)
{
    g_autofree struct sample *invocations = g_new0(struct sample, trace->hooks->len);
    for (guint i = 0; i < trace->summaries->len; i++) {
        const struct trace_summary *raw = &g_array_index(trace->summaries, struct trace_summary, i);
        if (raw->type == RECORD_HOOK_TALLY)
            sample_add(&invocations[raw->hook_tally.hook], raw->hook_tally.invocations, 1);
    }
    timeline->hooks = array_new_zeroed(sizeof(struct hook), trace->hooks->len);
    for (guint i = 1; i < trace->hooks->len; i++) {
        struct hook_record raw = g_array_index(trace->hooks, struct hook_record, i);
        *timeline_hook(timeline, i) = (struct hook){frame_numbered(stacks, raw.function), raw.kind,
                                                    sample_median(&invocations[i])};
        sample_clear(&invocations[i]);
    }
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        event->hook = event->record.hook ? timeline_hook(timeline, event->record.hook) : NULL;
    }
}

static void add_hook_calls(Timeline *timeline, const Trace *trace, const GPtrArray *stacks)
{
    timeline->hook_calls = array_new_zeroed(sizeof(struct hook_call), trace->hook_calls->len);
    for (guint i = 1; i < trace->hook_calls->len; i++) {
        struct hook_call_record raw = g_array_index(trace->hook_calls, struct hook_call_record, i);
        *timeline_hook_call(timeline, i) = (struct hook_call){
            raw, raw.caller ? timeline_hook_call(timeline, raw.caller) : NULL,
            frame_numbered(stacks, raw.call_site), frame_numbered(stacks, raw.function)};
    }
}

static guint count_passes(const Timeline *timeline)
{
    guint count = 0;
    for (guint i = 0; i < timeline->events->len; i++)
        if (timeline_event(timeline, i)->record.kind == EVENT_BACKWARD_BEGIN)
            count++;
    return count;
}

/* Returns the pass that is open after the event. */
static struct pass *follow_pass(Timeline *timeline, struct pass *open, const struct event *event)
{
    if (event->record.kind == EVENT_BACKWARD_BEGIN) {
        g_array_append_vals(timeline->passes, &(struct pass){event->step, 1, .stack = event->stack},
                            1);
        return &g_array_index(timeline->passes, struct pass, timeline->passes->len - 1);
    }
    if (!open || event->record.kind != EVENT_BACKWARD_END)
        return open;
    open->phases = MAX(event->record.phase, 1);
    open->gradients = event->record.amount;
    return NULL;
}

static void add_passes_and_summaries(Timeline *timeline, const Trace *trace)
{
    /* Sized once, so that pointers into it stay valid. */
    timeline->passes = g_array_sized_new(FALSE, FALSE, sizeof(struct pass), count_passes(timeline));
    timeline->summaries = array_new_zeroed(sizeof(struct summary), trace->summaries->len);
    struct pass *open = NULL;
    struct job_record job = {0};
    guint next = 0;
    for (guint i = 0; i <= timeline->events->len; i++) {
        const struct event *event = i < timeline->events->len ? timeline_event(timeline, i) : NULL;
        for (; next < trace->summaries->len; next++) {
            struct trace_summary raw = g_array_index(trace->summaries, struct trace_summary, next);
            if (raw.position > i)
                break;
            *timeline_summary(timeline, next) =
                (struct summary){raw, event ? event->step : timeline->steps->len, open};
            if (raw.type == RECORD_JOB)
                job = raw.job;
        }
        if (open)
            open->job = job;
        if (event)
            open = follow_pass(timeline, open, event);
    }
}

void timeline_add_scopes(Timeline *timeline, const Trace *trace)
{
    g_assert(timeline->steps);
    add_hooks(timeline, trace, timeline->stacks);
    add_hook_calls(timeline, trace, timeline->stacks);
    add_passes_and_summaries(timeline, trace);
}
