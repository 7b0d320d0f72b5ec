/* The counts of a whole step, and the calls of counted functions. */
#include <string.h>

#include "gate/judges.h"

#define MEAN_SHARE 0.25

/* How one count is judged in this comparison. */
struct judging {
    gboolean gates;
    struct tolerance tolerance;
    double accepted; /* what accepted new sites add to it */
};

static struct change change_of(const char *rule, const char *name, enum unit unit,
                               struct spread before, struct spread now)
{
    struct change change = {SUBJECT_FIGURE,
                            OUTCOME_SHOWN,
                            rule,
                            name,
                            .before = gate_spread_text(unit, before),
                            .after = gate_spread_text(unit, now),
                            .before_value = before.usual,
                            .after_value = now.usual};
    /* Rounded sizes may look the same. */
    if (change.before == change.after && unit == UNIT_BYTES) {
        change.before = gate_text("%.0f B", before.usual);
        change.after = gate_text("%.0f B", now.usual);
    }
    return change;
}

static void add_change(Gate *gate, struct change change, int direction, const char *period)
{
    change.summary = gate_text("%s %s from %s to %s%s%s%s.", change.name,
                               direction > 0   ? "rose"
                               : direction < 0 ? "fell"
                                               : "went",
                               change.before, change.after, period, change.causes ? ": " : "",
                               change.causes ? change.causes : "");
    g_array_append_val(gate->changes, change);
}

/* With a known leak the peak tells only how long the run was; with batches of many sizes, only
 * which was the largest. */
static gboolean peaks_compare(const Snapshot *before, const Snapshot *now)
{
    for (guint i = 0; before->steps != now->steps && i < before->sites->len; i++)
        if (g_str_equal(g_array_index(before->sites, struct gate_site, i).rule, memory_growth.rule))
            return FALSE;
    return !before->has[COUNTER_INPUT_SIZE] || now->worst.value[COUNTER_INPUT_SIZE].most <=
                                                   before->worst.value[COUNTER_INPUT_SIZE].most;
}

static gboolean gates(const Gate *gate, const Config *config, enum counter count)
{
    const Snapshot *before = gate->before.snapshot;
    const struct setting *setting = &config->tolerances[count];
    gboolean by_default = count_table[count].policy == POLICY_SAME_JOB;
    if (count == COUNTER_PEAK_BYTES || count == COUNTER_STEADY_PEAK_BYTES) {
        /* The whole run's peak stands in where the baseline or the config has no other. */
        gboolean is_whole = !before->has[COUNTER_STEADY_PEAK_BYTES] ||
                            config->tolerances[COUNTER_PEAK_BYTES].is_set;
        by_default = is_whole == (count == COUNTER_PEAK_BYTES);
        if (!peaks_compare(before, gate->now.snapshot) &&
            (!setting->is_set || before->steps != gate->now.snapshot->steps))
            return FALSE;
    }
    return setting->is_set ? !setting->is_off : by_default && !gate->has_job_changed;
}

/* Work in under half of the steps leaves the median alone. It gates once it is a good part of the
 * whole. Each run's heaviest step is given the benefit of the doubt. */
static gboolean judge_mean(Gate *gate, enum counter count, struct judging rule)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    struct load was = before->loads[count], is = now->loads[count];
    const struct count_kind *kind = &count_table[count];
    rule.tolerance.share += MEAN_SHARE;
    rule.tolerance.amount += rule.accepted + (kind->unit == UNIT_BYTES ? TRACE_LARGE_COPY : 1);
    struct spread high = spread_exact(was.mean + (was.most - was.mean) / before->steady_steps);
    struct spread low = spread_exact(is.mean - (is.most - is.mean) / now->steady_steps);
    /* A longer run may reach an evaluation that the baseline did not. */
    if (MAX(is.step_of_most, is.step_of_second) > before->steps ||
        spread_compare(high, low, rule.tolerance) <= 0)
        return FALSE;
    struct change change = change_of(kind->name, gate_text("mean %s", kind->name), kind->unit,
                                     spread_exact(was.mean), spread_exact(is.mean));
    change.outcome = OUTCOME_REGRESSED;
    change.fix = count_fix(count);
    change_lay_blame(&change, before, now, count, 1);
    add_change(gate, change, 1, " per step");
    return TRUE;
}

/* Says so if a count that gates is in only one of the runs. */
static gboolean both_have(Gate *gate, const Config *config, enum counter count, gboolean gating)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    const struct count_kind *kind = &count_table[count];
    const struct setting *setting = &config->tolerances[count];
    gating |= kind->policy == POLICY_BY_CAUSE && !setting->is_off;
    if (before->has[count] && !now->has[count] && gating)
        notices_add(
            gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
            "%s has %s, and this run does not. To do without, add to the config: tolerance %s off",
            gate->before.name, kind->name, kind->name);
    if (!before->has[count] && setting->is_set && !setting->is_off &&
        (kind->policy != POLICY_SAME_JOB || now->has[count]))
        notices_add(gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
                    "The config has a tolerance for %s, which %s does not have.", kind->name,
                    gate->before.name);
    if (!before->has[count] && now->has[count] && kind->policy == POLICY_BY_CAUSE &&
        now->worst.value[count].most > 0) {
        struct change change =
            change_of(kind->name, kind->name, kind->unit, spread_exact(0), now->worst.value[count]);
        change.before = NULL;
        change.summary =
            gate_text("%s: %s, which the baseline predates.", kind->name, change.after);
        g_array_append_val(gate->changes, change);
    }
    return before->has[count] && now->has[count];
}

static gboolean a_wait_regressed(const Gate *gate)
{
    for (guint i = 0; i < gate->changes->len; i++)
        if (gate_change(gate, i)->outcome == OUTCOME_REGRESSED && gate_change(gate, i)->finding &&
            gate_change(gate, i)->finding->wait.kind)
            return TRUE;
    return FALSE;
}

/* The worst rank's, unless only a lighter rank's rose: then `*rank` is set to that one. */
static int compare_ranks(const Gate *gate, enum counter count, struct tolerance tolerance,
                         guint *rank)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    int direction = spread_compare(before->worst.value[count], now->worst.value[count], tolerance);
    for (guint i = 0; direction <= 0 && count_is_kept_by_rank(count) && i < now->ranks->len; i++) {
        if (spread_compare(snapshot_rank(before, i)->value[count],
                           snapshot_rank(now, i)->value[count], tolerance) > 0) {
            *rank = i;
            return 1;
        }
    }
    return direction;
}

static void judge_count(Gate *gate, const Config *config, enum counter count, double accepted)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    const struct count_kind *kind = &count_table[count];
    const struct setting *setting = &config->tolerances[count];
    struct judging rule = {gates(gate, config, count), kind->tolerance, accepted};
    rule.tolerance = setting->is_set && rule.gates ? setting->tolerance : rule.tolerance;
    if (!both_have(gate, config, count, rule.gates) || (kind->policy == POLICY_JOB && !rule.gates))
        return;
    guint rank = G_MAXUINT;
    int clear = compare_ranks(gate, count, rule.tolerance, &rank);
    if (clear <= 0 && rule.gates && kind->has_mean && judge_mean(gate, count, rule))
        return;
    /* Small changes are shown too, unless they come by chance. */
    gboolean is_steady = kind->policy == POLICY_SAME_JOB && !kind->wobbles && !kind->is_of_run;
    int direction =
        clear || !is_steady ? clear : compare_ranks(gate, count, (struct tolerance){0}, &rank);
    if (direction == 0 && kind->unit != UNIT_MILLISECONDS)
        return;
    struct spread was = snapshot_rank(before, rank)->value[count];
    struct spread is = snapshot_rank(now, rank)->value[count];
    struct change change = change_of(kind->name, kind->name, kind->unit, was, is);
    if (rank != G_MAXUINT)
        change.name = gate_text("%s on rank %d", kind->name, gate_rank_number(gate, rank));
    rule.tolerance.amount += accepted;
    if (kind->policy == POLICY_BY_CAUSE && !setting->is_set)
        rule.gates =
            clear < 0 ? before->steps == now->steps || !kind->is_of_run : a_wait_regressed(gate);
    if (rule.gates && clear)
        change.outcome = clear < 0                                     ? OUTCOME_IMPROVED
                         : spread_compare(was, is, rule.tolerance) > 0 ? OUTCOME_REGRESSED
                                                                       : OUTCOME_ACCEPTED;
    change.fix = change.outcome == OUTCOME_REGRESSED ? count_fix(count) : NULL;
    change_lay_blame(&change, before, now, count, direction);
    add_change(gate, change, direction, kind->is_of_run ? "" : " per step");
}

static void judge_calls(Gate *gate, const struct gate_calls *before)
{
    const struct gate_calls *now = calls_named(gate->now.snapshot, before->name);
    if (!now) {
        notices_add(gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
                    "%s has the calls of %s, and this run does not. Record with --count %s",
                    gate->before.name, before->name, before->name);
        return;
    }
    if (now->is_never_called && before->per_step.most > 0) {
        notices_add(gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
                    "%s was never called. If it was renamed, count the new name; then update %s.",
                    before->name, gate->before.name);
        return;
    }
    const struct spread pairs[][2] = {
        {before->per_step, now->per_step},
        {spread_exact(before->per_backward), spread_exact(now->per_backward)}};
    /* A count that varies from step to step varies between passes too. */
    for (size_t i = 0; i < (before->per_step.least == before->per_step.most ? 2U : 1U); i++) {
        int direction = spread_compare(pairs[i][0], pairs[i][1], (struct tolerance){0});
        if (direction == 0)
            continue;
        const char *name = gate_text("calls of %s%s", before->name, i ? " per backward" : "");
        struct change change = change_of("calls", name, UNIT_CALLS, pairs[i][0], pairs[i][1]);
        change.outcome = direction > 0 ? OUTCOME_REGRESSED : OUTCOME_IMPROVED;
        change.fix =
            direction > 0 ? "call it once and keep the result, or call it less often." : NULL;
        change_find_function(&change, gate->now.snapshot, before->name);
        add_change(gate, change, direction, i ? "" : " per step");
        return;
    }
}

void judge_figures(Gate *gate, const Config *config, const double *accepted)
{
    const GArray *calls = gate->before.snapshot->calls;
    for (guint i = 0; i < calls->len; i++)
        judge_calls(gate, &g_array_index(calls, struct gate_calls, i));
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        judge_count(gate, config, count, accepted[count]);
}
