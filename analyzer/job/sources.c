#include "job/sources.h"

#include "rank/notices.h"
#include "rules/rules.h"

static gboolean has_imports(const struct sources *sources)
{
    return (sources->kinds & (SOURCE_PROFILE | SOURCE_SNAPSHOT)) != 0;
}

gboolean sources_ran_rule(const struct sources *sources, const struct rule *rule)
{
    return evidence_covers(~sources->lacks, rule->needs) &&
           (!has_imports(sources) || sources->fewest_steps >= rule->least_imported_steps);
}

static enum source_kind kind_of(const Trace *trace)
{
    if (trace_is_profile(trace))
        return SOURCE_PROFILE;
    return trace_is_snapshot(trace) ? SOURCE_SNAPSHOT : SOURCE_RECORDER;
}

void sources_add_rank(struct sources *sources, const struct rank *rank)
{
    enum source_kind kind = kind_of(rank->trace);
    if (kind != SOURCE_RECORDER &&
        (!has_imports(sources) || rank->steady.count < sources->fewest_steps))
        sources->fewest_steps = rank->steady.count;
    if (kind == SOURCE_PROFILE) {
        sources->in_any |= rank->trace->profile.flags;
        sources->not_in_all |= ~rank->trace->profile.flags;
    }
    sources->kinds |= kind;
    sources->lacks |= ~rank->coverage.whole;
}

/* Interned: "a, b". */
static const char *rules_not_run(const struct sources *sources)
{
    g_autoptr(GString) rules = g_string_new(NULL);
    for (const struct rule *const *rule = all_rules; *rule; rule++)
        if (!sources_ran_rule(sources, *rule))
            g_string_append_printf(rules, "%s%s", rules->len ? ", " : "", (*rule)->name);
    return g_intern_string(rules->str);
}

static void add_not_counted(const struct sources *sources, GPtrArray *notices)
{
    gboolean lacks_shapes =
        sources->lacks & HAS_OPERATORS && sources->in_any & PROFILE_HAS_CUDA_CALLS;
    notices_add(notices, NOTICE_NOT_COUNTED,
                sources->not_in_all & PROFILE_HAS_MEMORY ? ", tensors (profile_memory=True)" : "",
                sources->in_any & PROFILE_LACKS_MEMORY_LEVELS ? ", the peak of memory" : "",
                sources->in_any & PROFILE_LACKS_COLLECTIVE_SIZES
                    ? ", the sizes of collectives (record_shapes=True)"
                    : "",
                lacks_shapes ? ", the work of operators (record_shapes=True)" : "");
}

static void add_precision(const struct sources *sources, GPtrArray *notices)
{
    if (sources->not_in_all & PROFILE_HAS_OPERATORS)
        notices_add(notices, NOTICE_NO_OPERATORS);
    else if (sources->not_in_all & PROFILE_HAS_PYTHON)
        notices_add(notices, NOTICE_NO_PYTHON_LINES);
    else if (sources->not_in_all & PROFILE_HAS_EXACT_LINES)
        notices_add(notices, NOTICE_FIRST_LINES,
                    sources->not_in_all & PROFILE_HAS_CALL_LINES
                        ? "In this profile, a finding is placed at"
                        : "A finding in something other than a call, such as `if x` or `x[i]`, is "
                          "placed at");
    if (sources->in_any & PROFILE_HAS_PYTHON && sources->in_any & PROFILE_HAS_CUDA_CALLS)
        notices_add(notices, NOTICE_TRACED_PYTHON);
}

static void add_snapshot_limits(const struct sources *sources, GPtrArray *notices)
{
    g_autoptr(GString) rules = g_string_new(NULL);
    for (const struct rule *const *rule = all_rules; *rule; rule++) {
        if (!evidence_covers(SNAPSHOT_EVIDENCE, (*rule)->needs))
            continue;
        g_string_append_printf(rules, "%s%s", rules->len ? "; " : "", (*rule)->name);
        if (!sources_ran_rule(sources, *rule))
            g_string_append_printf(rules, ", which needs %u optimizer steps",
                                   LEAST_WARM_UP_STEPS + (*rule)->least_imported_steps);
    }
    notices_add(notices, NOTICE_RULES_NOT_RUN_ON_SNAPSHOT, rules->str);
}

void sources_add_notices(const struct sources *sources, GPtrArray *notices)
{
    /* Most jobs do not compile. One that does, and was not followed, has a notice of its own. */
    struct sources noticed = *sources;
    if (!has_imports(sources))
        noticed.lacks &= ~(guint)HAS_COMPILES;
    const char *not_run = rules_not_run(&noticed);
    if (!has_imports(sources) && not_run[0])
        notices_add(notices, NOTICE_RULES_NOT_RUN_ON_RECORDING, not_run);
    if (sources->kinds & SOURCE_SNAPSHOT)
        add_snapshot_limits(sources, notices);
    if (!(sources->kinds & SOURCE_PROFILE))
        return;
    if (sources->not_in_all & PROFILE_HAS_CUDA_CALLS)
        notices_add(notices, NOTICE_PROFILE_WITHOUT_CUDA_CALLS);
    if (sources->in_any & PROFILE_LACKS_SYNCS)
        notices_add(notices, NOTICE_NO_SYNC_CALLS);
    if (sources->in_any & PROFILE_LACKS_PINNING)
        notices_add(notices, NOTICE_UNKNOWN_PINNING);
    if (sources->in_any & PROFILE_LACKS_COPIES)
        notices_add(notices, NOTICE_UNKNOWN_COPIES);
    notices_add(notices, NOTICE_RULES_NOT_RUN, not_run);
    add_not_counted(sources, notices);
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
    if (!has_imports(sources))
        return NULL;
    if (sources->kinds != SOURCE_PROFILE)
        return sources->kinds == SOURCE_SNAPSHOT ? "a memory snapshot" : "several kinds of source";
    if (!(sources->not_in_all & PROFILE_HAS_PYTHON))
        return "a profile with Python stacks";
    return sources->not_in_all & PROFILE_HAS_OPERATORS ? "a profile without operators"
                                                       : "a profile";
}
