#include "rank/evidence.h"

#include "model/roster.h"

static gboolean knows_hosts(const Timeline *timeline)
{
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind == EVENT_COLLECTIVE &&
            (!event->membership || event->membership->group->hosts == 0))
            return FALSE;
    }
    return TRUE;
}

static struct coverage of_profile(const Trace *trace, const Timeline *timeline)
{
    guint32 flags = trace->profile.flags;
    guint whole = HAS_COLLECTIVES;
    if (flags & PROFILE_HAS_CUDA_CALLS)
        whole |= HAS_CUDA_CALLS | HAS_GPU_EVENTS |
                 (flags & PROFILE_LACKS_SYNCS ? 0 : HAS_SYNCS | HAS_COPY_SYNCS);
    if (flags & PROFILE_HAS_MEMORY)
        whole |= HAS_GPU_TENSORS | HAS_CPU_TENSORS |
                 (flags & PROFILE_LACKS_MEMORY_LEVELS ? 0 : HAS_MEMORY_LEVELS);
    if (flags & PROFILE_HAS_LOADER)
        whole |= HAS_INPUT_TIME;
    if (!(flags & PROFILE_LACKS_PINNING))
        whole |= HAS_PINNING;
    if (!(flags & PROFILE_LACKS_COLLECTIVE_SIZES))
        whole |= HAS_COLLECTIVE_SIZES;
    if (knows_hosts(timeline))
        whole |= HAS_HOSTS;
    if (trace->process.flags & PROCESS_SEES_ALL_WAITS)
        whole |= HAS_ALL_WAITS;
    if (trace->process.flags & PROCESS_SEES_OPERATORS)
        whole |= HAS_OPERATORS;
    /* A profile may have these for some of its collectives, copies or allocations. */
    guint any = whole | HAS_COLLECTIVE_SIZES | HAS_HOSTS | HAS_PINNING | HAS_MEMORY_LEVELS;
    /* A profile that lacks stream syncs may still have other waits, such as a cudaMemcpy. */
    if (flags & PROFILE_HAS_CUDA_CALLS)
        any |= HAS_SYNCS;
    return (struct coverage){whole, any};
}

/* An earlier release recorded less, which the process's flags show. */
static struct coverage of_recorder(const Trace *trace, const Timeline *timeline)
{
    guint whole = G_MAXUINT;
    if (!(trace->process.flags & PROCESS_SEES_HOST_WORK))
        whole &= ~(guint)(HAS_CPU_TENSORS | HAS_HOST_ALLOCS | HAS_COLLECTIVES);
    if (!(trace->process.flags & PROCESS_SEES_ALL_WAITS))
        whole &= ~(guint)HAS_ALL_WAITS;
    if (!(trace->process.flags & PROCESS_SEES_ALL_WORK))
        whole &= ~(guint)HAS_ALL_WORK;
    if (!(trace->process.flags & PROCESS_SEES_COMPILES) || trace_has_gap(trace, GAP_DYNAMO) ||
        timeline->compiles.are_missing)
        whole &= ~(guint)HAS_COMPILES;
    if (!(trace->process.flags & PROCESS_SEES_OPERATORS) || trace_has_gap(trace, GAP_OPERATORS))
        whole &= ~(guint)HAS_OPERATORS;
    if (!(trace->process.flags & PROCESS_SEES_SETTINGS))
        whole &= ~(guint)HAS_SETTINGS;
    if (!(trace->process.flags & PROCESS_SEES_HOST_TIME))
        whole &= ~(guint)(HAS_HOST_TIME | HAS_INPUT_TIME);
    if (!(trace->process.flags & PROCESS_SEES_WALKS))
        whole &= ~(guint)HAS_WALKS;
    if (!(trace->process.flags & PROCESS_SEES_PILES))
        whole &= ~(guint)HAS_PILES;
    if (trace_has_gap(trace, GAP_HOST_ALLOCS))
        whole &= ~(guint)HAS_HOST_ALLOCS;
    return (struct coverage){whole, whole};
}

struct coverage coverage_of(const Trace *trace, const Timeline *timeline)
{
    if (trace_is_profile(trace))
        return of_profile(trace, timeline);
    if (trace_is_snapshot(trace))
        return (struct coverage){SNAPSHOT_EVIDENCE, SNAPSHOT_EVIDENCE};
    return of_recorder(trace, timeline);
}
