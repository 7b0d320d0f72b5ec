#include <string.h>

#include "base/text.h"
#include "gate/judges.h"
#include "tables/memory_levels.h"

static gboolean runs_are_alike(Gate *gate)
{
    const char *const *before = gate->before.digest->facts;
    const char *const *now = gate->now.digest->facts;
    enum fact fact = 0;
    while (fact < FACT_PYTORCH && before[fact] == now[fact])
        fact++;
    if (fact == FACT_SOURCE)
        notices_add(gate->notices, "other-setup", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: this run is from %s, and %s is from %s. They do not see "
                    "the same things.",
                    now[fact] ? now[fact] : "the recorder", gate->before.name,
                    before[fact] ? before[fact] : "the recorder");
    else if (fact < FACT_PYTORCH)
        notices_add(gate->notices, "other-setup", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: this run has %s %s, and %s has %s. Record both alike.",
                    fact_names[fact], now[fact] ? now[fact] : "unset", gate->before.name,
                    before[fact] ? before[fact] : "it unset");
    if (before[FACT_PYTORCH] && now[FACT_PYTORCH] && before[FACT_PYTORCH] != now[FACT_PYTORCH])
        notices_add(gate->notices, "other-pytorch", EFFECT_NONE,
                    "This run has PyTorch %s, and %s has %s. That alone can change counts.",
                    now[FACT_PYTORCH], gate->before.name, before[FACT_PYTORCH]);
    return fact == FACT_PYTORCH;
}

static void add_difference(GString *text, const char *name, const char *before, const char *now)
{
    if (before && now && before != now)
        g_string_append_printf(text, "%s%s from %s to %s", text->len ? ", " : "", name, before,
                               now);
}

static void compare_jobs(Gate *gate)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    g_autoptr(GString) text = g_string_new(NULL);
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++) {
        gboolean applies =
            count_table[count].policy == POLICY_JOB && before->has[count] && now->has[count];
        for (gsize i = 0, length = text->len; applies && text->len == length && i < now->ranks->len;
             i++) {
            const struct figures *own = &g_array_index(now->ranks, struct figures, i);
            struct spread was = digest_rank(before, own->rank)->value[count],
                          is = own->value[count];
            if (was.most > 0 && is.most > 0 && spread_compare(was, is, (struct tolerance){0}))
                add_difference(text, count_table[count].name, spread_text(UNIT_CALLS, was),
                               spread_text(UNIT_CALLS, is));
        }
    }
    add_difference(text, "precision", before->facts[FACT_PRECISION], now->facts[FACT_PRECISION]);
    gate->has_job_changed = text->len > 0;
    if (gate->has_job_changed)
        notices_add(gate->notices, "job-changed", EFFECT_NONE,
                    "The job changed (%s), so launches, bytes and memory are only shown.",
                    text->str);
    gate->is_baseline_older = (before->is_version_1 && !now->is_version_1) ||
                              strlen(before->facts[FACT_RULES]) < strlen(now->facts[FACT_RULES]) ||
                              (!before->has[COUNTER_STALLS] && now->has[COUNTER_STALLS]);
    if (gate->is_baseline_older)
        notices_add(gate->notices, "older-baseline", EFFECT_NONE,
                    "%s is from an earlier release, and gates only on what it holds.",
                    gate->before.name);
}

static void copy_earlier_doubts(Gate *gate)
{
    const GPtrArray *earlier = gate->before.analysis ? gate->before.analysis->notices : NULL;
    for (guint i = 0; earlier && i < earlier->len; i++) {
        const struct notice *notice = earlier->pdata[i];
        if (notice->effect != EFFECT_NONE)
            notices_add(gate->notices, notice->kind, EFFECT_INCONCLUSIVE, "In %s: %s",
                        gate->before.name, notice->message);
    }
}

static guint steps_needed(const Digest *digest)
{
    return steady_steps_for_a_gate(digest->facts[FACT_SOURCE] != NULL);
}

static gboolean can_be_judged(const Digest *digest)
{
    return digest->steady_steps >= steps_needed(digest) || digest_is_of_memory(digest);
}

static gboolean has_sites(const Digest *digest)
{
    return !digest_is_of_memory(digest) || digest->steady_steps >= LEVELS_FOR_A_TREND;
}

/* With nearly no rule to run, finding nothing says nothing. */
static void doubt_unjudged_memory(Gate *gate, const Config *config)
{
    if (digest_is_of_memory(gate->now.digest) && config->budgets->len == 0)
        notices_add(gate->notices, "nothing-to-judge", EFFECT_INCONCLUSIVE,
                    "To pass, a memory snapshot needs a baseline, or a config with a budget for "
                    "peak_bytes.");
}

/* With no baseline. */
static void judge_findings(Gate *gate)
{
    const GArray *findings = gate->now.analysis->findings;
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        g_autofree char *rate = text_number(finding->per_step);
        const char *rule = finding->rule->name;
        gboolean has_count = finding->per_step > 0 && !finding->rule->count_varies;
        enum outcome outcome =
            finding->severity == SEVERITY_ERROR ? OUTCOME_REGRESSED : OUTCOME_SHOWN;
        struct change change = {SUBJECT_SITE,
                                finding->accepted_by ? OUTCOME_ACCEPTED : outcome,
                                rule,
                                rule,
                                .after = has_count ? text_intern("%s per step", rate) : "found",
                                .after_value = finding->per_step,
                                .place = place_at(finding->origin->location, finding->origin),
                                .operation = text_intern("%s", finding->origin->operation),
                                .finding = finding,
                                .listed = finding,
                                .fix = finding->fix,
                                .statement = finding->accepted_by};
        change.summary = text_intern("%s %s%s%s.", rule, severity_name(finding->severity),
                                     has_count ? ", " : "", has_count ? change.after : "");
        g_array_append_val(gate->changes, change);
    }
}

static void compare(Gate *gate, const Config *config)
{
    double allowance[COUNT_TABLE_SIZE] = {0};
    copy_earlier_doubts(gate);
    gate->is_compared = runs_are_alike(gate) && can_be_judged(gate->before.digest) &&
                        can_be_judged(gate->now.digest);
    if (gate->is_compared) {
        compare_jobs(gate);
        if (has_sites(gate->before.digest) && has_sites(gate->now.digest))
            judge_sites(gate, config, allowance);
        judge_figures(gate, config, allowance);
    } else if (notices_worst(gate->notices) == EFFECT_NONE) {
        notices_add(gate->notices, "too-few-steps", EFFECT_INCONCLUSIVE,
                    "Nothing was compared: a baseline needs %u steady steps.",
                    steps_needed(gate->now.digest));
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    if (a->outcome != b->outcome)
        return (int)a->outcome - (int)b->outcome;
    if (a->subject != b->subject)
        return (int)a->subject - (int)b->subject;
    /* As in a report, whose findings are in one array with the worst first. */
    if (a->listed && b->listed)
        return (a->listed > b->listed) - (a->listed < b->listed);
    return !a->listed - !b->listed;
}

static void decide(Gate *gate)
{
    enum effect worst = notices_worst(gate->notices);
    for (guint i = 0; i < gate->changes->len; i++) {
        struct change *change = &g_array_index(gate->changes, struct change, i);
        /* What seems to be gone may only not have been seen. */
        if (change->outcome == OUTCOME_IMPROVED && worst != EFFECT_NONE)
            change->outcome = OUTCOME_SHOWN;
        gate->outcomes[change->outcome]++;
    }
    g_array_sort(gate->changes, compare_changes);
    gate->verdict = gate->outcomes[OUTCOME_REGRESSED] > 0 ? VERDICT_FAIL
                    : worst != EFFECT_NONE                ? VERDICT_INCONCLUSIVE
                                                          : VERDICT_PASS;
}

Gate *gate_new(struct side before, struct side now, const Config *config)
{
    Gate *gate = g_new0(Gate, 1);
    gate->before = before;
    gate->now = now;
    gate->notices = now.analysis ? g_ptr_array_ref(now.analysis->notices) : notices_new();
    gate->changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    gate->findings = g_ptr_array_new_with_free_func(g_free);
    if (before.digest) {
        compare(gate, config);
    } else if (now.analysis) {
        judge_findings(gate);
        doubt_unjudged_memory(gate, config);
    }
    if (now.analysis && can_be_judged(now.digest))
        judge_budgets(gate, config);
    decide(gate);
    return gate;
}

void gate_free(Gate *gate)
{
    g_ptr_array_unref(gate->notices);
    g_array_unref(gate->changes);
    g_ptr_array_unref(gate->findings);
    g_free(gate->update_command);
    g_free(gate);
}
