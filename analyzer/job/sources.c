#include "job/sources.h"

#include "job/memory_notices.h"
#include "model/roster.h"
#include "tables/memory_levels.h"

static guint32 bit_of(const struct rule *rule)
{
    guint row = 0;
    while (all_rules[row] != rule)
        row++;
    return 1U << row;
}

gboolean sources_ran_rule(const struct sources *sources, const struct rule *rule)
{
    return !(sources->rules_not_run & bit_of(rule));
}

static gboolean knows_hosts(const struct rank *rank)
{
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event->record.kind == EVENT_COLLECTIVE &&
            (!event->membership || event->membership->group->hosts == 0))
            return FALSE;
    }
    return TRUE;
}

static void note_missing(struct counts *counts, guint32 flags, gboolean has_hosts)
{
    gboolean has_sizes = !(flags & PROFILE_LACKS_COLLECTIVE_SIZES);
    for (enum counter counter = 0; counter < COUNTER_CPU_TENSOR_ALLOCS; counter++)
        counts->is_missing[counter] |=
            counter == COUNTER_TENSOR_ALLOCS || counter == COUNTER_TENSOR_BYTES
                ? !(flags & PROFILE_HAS_MEMORY)
                : !(flags & PROFILE_HAS_CUDA_CALLS);
    const enum counter of_syncs[] = {
        COUNTER_SYNCS,  COUNTER_POLLED_SYNCS,     COUNTER_UNPOLLED_SYNCS,
        COUNTER_STALLS, COUNTER_BACKGROUND_SYNCS, COUNTER_BLOCKED_NS};
    for (size_t i = 0; i < G_N_ELEMENTS(of_syncs); i++)
        counts->is_missing[of_syncs[i]] |= (flags & PROFILE_LACKS_SYNCS) != 0;
    counts->is_missing[COUNTER_CPU_TENSOR_ALLOCS] |= !(flags & PROFILE_HAS_MEMORY);
    counts->is_missing[COUNTER_CPU_TENSOR_BYTES] |= !(flags & PROFILE_HAS_MEMORY);
    counts->is_missing[COUNTER_HOST_ALLOCS] = TRUE;
    counts->is_missing[COUNTER_COLLECTIVE_BYTES] |= !has_sizes;
    counts->is_missing[COUNTER_CROSS_HOST_BYTES] |= !has_sizes || !has_hosts;
}

static void add_profile(struct sources *sources, const struct rank *rank, struct counts *counts)
{
    guint32 flags = rank->trace->profile.flags;
    gboolean has_calls = (flags & PROFILE_HAS_CUDA_CALLS) != 0, has_hosts = knows_hosts(rank);
    gboolean has_sizes = !(flags & PROFILE_LACKS_COLLECTIVE_SIZES);
    gboolean has_syncs = has_calls && !(flags & PROFILE_LACKS_SYNCS);
    gboolean has_levels = flags & PROFILE_HAS_MEMORY && !(flags & PROFILE_LACKS_MEMORY_LEVELS);
    const struct {
        const struct rule *rule;
        gboolean can_run;
    } rules[] = {
        {&sync_h2d_copy, has_syncs},
        {&sync_d2h_copy, has_calls},
        {&explicit_sync, has_syncs},
        {&pageable_async_copy, has_syncs && !(flags & PROFILE_LACKS_PINNING)},
        {&allocator_churn, has_calls && rank->steady.count > 1},
        {&small_collectives, has_sizes},
        {&repeated_gather, has_sizes && has_hosts},
        {&memory_growth, has_levels && rank->steady.count >= LEVELS_FOR_A_TREND},
    };
    guint32 can_run = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        can_run |= rules[i].can_run ? bit_of(rules[i].rule) : 0;
    sources->rules_not_run |= ~can_run;
    sources->in_any |= flags;
    sources->not_in_all |= ~flags;
    note_missing(counts, flags, has_hosts);
}

void sources_drop_guesses(const Trace *trace, GArray *findings, guint first)
{
    if (!(trace->profile.flags & PROFILE_LACKS_SYNCS))
        return;
    for (guint i = findings->len; i-- > first;)
        if (g_array_index(findings, struct finding, i).rule == &pageable_async_copy)
            g_array_remove_index(findings, i);
}

static void add_snapshot(struct sources *sources, const struct rank *rank, struct counts *counts)
{
    sources->rules_not_run |=
        ~(rank->steady.count >= LEVELS_FOR_A_TREND ? bit_of(&memory_growth) : 0);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        counts->is_missing[counter] |= counter != COUNTER_TENSOR_ALLOCS &&
                                       counter != COUNTER_TENSOR_BYTES && counter != COUNTER_EVENTS;
    memory_notices_add_failures(rank);
}

void sources_add_rank(struct sources *sources, const struct rank *rank, struct counts *counts)
{
    gboolean is_snapshot = (rank->trace->process.flags & PROCESS_FROM_SNAPSHOT) != 0;
    gboolean is_profile = trace_is_profile(rank->trace);
    sources->kinds |= is_profile ? SOURCE_PROFILE : is_snapshot ? SOURCE_SNAPSHOT : SOURCE_RECORDER;
    if (is_profile)
        add_profile(sources, rank, counts);
    else if (is_snapshot)
        add_snapshot(sources, rank, counts);
}

static void add_limits(const struct sources *sources, GPtrArray *notices)
{
    g_autoptr(GString) rules = g_string_new(NULL);
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        if (!sources_ran_rule(sources, *rule))
            g_string_append_printf(rules, "%s%s", rules->len ? ", " : "", (*rule)->name);
    notices_add(notices, "rules-not-run", EFFECT_NONE,
                "A profile has too little for these rules, which were not run: %s.", rules->str);
    notices_add(notices, "not-counted", EFFECT_NONE,
                "Not in the profile, so not counted: hooks, host allocations%s%s%s.",
                sources->not_in_all & PROFILE_HAS_MEMORY ? ", tensors (profile_memory=True)" : "",
                sources->in_any & PROFILE_LACKS_MEMORY_LEVELS ? ", the peak of memory" : "",
                sources->in_any & PROFILE_LACKS_COLLECTIVE_SIZES
                    ? ", the sizes of collectives (record_shapes=True)"
                    : "");
}

static void add_precision(const struct sources *sources, GPtrArray *notices)
{
    if (sources->not_in_all & PROFILE_HAS_OPERATORS)
        notices_add(notices, "no-python-lines", EFFECT_NONE,
                    "The profile has no operators, so findings have no place: profile with "
                    "ProfilerActivity.CPU too.");
    else if (sources->not_in_all & PROFILE_HAS_PYTHON)
        notices_add(notices, "no-python-lines", EFFECT_NONE,
                    "The profile has no Python stacks (with_stack=True), so a finding is placed by "
                    "its annotation and operator, and may be several lines.");
    else if (sources->not_in_all & PROFILE_HAS_EXACT_LINES)
        notices_add(notices, "first-lines", EFFECT_NONE,
                    "%s the first line of its function, and may be several lines.",
                    sources->not_in_all & PROFILE_HAS_CALL_LINES
                        ? "In this profile, a finding is placed at"
                        : "A finding in something other than a call, such as `if x` or `x[i]`, is "
                          "placed at");
    if (sources->in_any & PROFILE_HAS_PYTHON && sources->in_any & PROFILE_HAS_CUDA_CALLS)
        notices_add(notices, "traced-python", EFFECT_NONE,
                    "with_stack=True slows Python down, so the GPU idles more in this profile than "
                    "it does in the job.");
}

static void add_snapshot_limits(const struct sources *sources, GPtrArray *notices)
{
    g_autofree char *unless = g_strdup_printf(", which needs %d optimizer steps",
                                              LEAST_WARM_UP_STEPS + LEVELS_FOR_A_TREND);
    notices_add(notices, "rules-not-run", EFFECT_NONE,
                "A memory snapshot holds only allocations, so no rule can run but memory-growth%s.",
                sources_ran_rule(sources, &memory_growth) ? "" : unless);
}

void sources_add_notices(const struct sources *sources, GPtrArray *notices)
{
    if (sources->kinds & SOURCE_SNAPSHOT)
        add_snapshot_limits(sources, notices);
    if (!(sources->kinds & SOURCE_PROFILE))
        return;
    if (sources->not_in_all & PROFILE_HAS_CUDA_CALLS)
        notices_add(notices, "no-cuda-calls", EFFECT_INCONCLUSIVE,
                    "The profile has no CUDA calls, so no copy or sync was seen: profile on a GPU, "
                    "with ProfilerActivity.CUDA.");
    if (sources->in_any & PROFILE_LACKS_SYNCS)
        notices_add(notices, "no-sync-calls", EFFECT_INCONCLUSIVE,
                    "The profile has no sync calls, so syncs are not counted, and only the "
                    "downloads that always block are reported. Profile with torch.profiler, and "
                    "do not filter or trim its file.");
    if (sources->in_any & PROFILE_LACKS_PINNING)
        notices_add(notices, "unknown-pinning", EFFECT_NONE,
                    "A profile from ROCm does not say which host memory is pinned, so a "
                    "non-blocking copy that waits for pageable memory is not seen.");
    if (sources->in_any & PROFILE_LACKS_COPIES)
        notices_add(notices, "unknown-copies", EFFECT_NONE,
                    "Some copies have no record on the GPU, being empty or lost, so they have no "
                    "direction and are not counted. A sync after one is shown as explicit.");
    add_limits(sources, notices);
    add_precision(sources, notices);
}

const char *sources_name(const struct sources *sources)
{
    switch (sources->kinds) {
    case 0:
    case SOURCE_RECORDER:
        return "recorder";
    case SOURCE_PROFILE:
        return "profile";
    case SOURCE_SNAPSHOT:
        return "snapshot";
    default:
        return "mixed";
    }
}

const char *sources_description(const struct sources *sources)
{
    if (sources->kinds <= SOURCE_RECORDER)
        return NULL;
    if (sources->kinds != SOURCE_PROFILE)
        return sources->kinds == SOURCE_SNAPSHOT ? "a memory snapshot" : "several kinds of source";
    return !(sources->not_in_all & PROFILE_HAS_PYTHON)      ? "a profile with Python stacks"
           : !(sources->not_in_all & PROFILE_HAS_OPERATORS) ? "a profile"
                                                            : "a profile without operators";
}
