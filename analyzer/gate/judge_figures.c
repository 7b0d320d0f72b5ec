/* The counts of a whole step, and the calls of counted functions. */
#include "base/text.h"
#include "gate/judges.h"
#include "rules/rules.h"

#define MEAN_SHARE 0.25

static struct change change_of(const char *rule, const char *name, enum unit unit,
                               struct spread before, struct spread now)
{
    struct change change = {SUBJECT_FIGURE,
                            OUTCOME_SHOWN,
                            rule,
                            name,
                            .before = spread_text(unit, before),
                            .after = spread_text(unit, now),
                            .before_value = before.usual,
                            .after_value = now.usual};
    /* Rounded sizes may look the same. */
    if (change.before == change.after && unit == UNIT_BYTES) {
        change.before = text_intern("%.0f B", before.usual);
        change.after = text_intern("%.0f B", now.usual);
    }
    return change;
}

static void add_change(Gate *gate, struct change change, const char *period)
{
    const char *verb = change.after_value > change.before_value   ? "rose"
                       : change.after_value < change.before_value ? "fell"
                                                                  : "went";
    change.summary =
        text_intern("%s %s from %s to %s%s%s%s.", change.name, verb, change.before, change.after,
                    period, change.causes ? ": " : "", change.causes ? change.causes : "");
    change.fix = change.outcome == OUTCOME_REGRESSED ? change.fix : NULL;
    g_array_append_val(gate->changes, change);
}

/* With a known leak the peak tells only how long the run was. By default it is not compared either
 * if it tells only which batch was the largest, or comes after the baseline's last step. */
static gboolean peaks_compare(const Gate *gate, gboolean is_default)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    for (guint i = 0; before->steps != now->steps && i < before->sites->len; i++) {
        const struct rule *rule =
            rule_named(g_array_index(before->sites, struct gate_site, i).rule);
        if (rule && rule->raises_peak)
            return FALSE;
    }
    struct spread was = before->worst.value[COUNTER_INPUT_SIZE];
    guint step = gate->now.analysis ? gate->now.analysis->memory.peak.step : 0;
    return !is_default ||
           !((was.least < was.most && now->worst.value[COUNTER_INPUT_SIZE].most > was.most) ||
             (step > before->steps && step < now->steps && !digest_is_of_memory(now)));
}

static gboolean gates(const Gate *gate, const Config *config, enum counter count)
{
    const struct setting *own = &config->tolerances[count];
    gboolean by_default = count_table[count].policy == POLICY_SAME_JOB &&
                          !config->tolerances[count_whole(count)].is_set;
    /* The whole run's peak stands in where the baseline has no other. */
    by_default |=
        count == COUNTER_PEAK_BYTES && !gate->before.digest->has[COUNTER_STEADY_PEAK_BYTES];
    if (count_table[count].policy == POLICY_BY_CAUSE ||
        (count_whole(count) == COUNTER_PEAK_BYTES && !peaks_compare(gate, !own->is_set)))
        return FALSE;
    return own->is_set ? !own->is_off : by_default && !gate->has_job_changed;
}

/* Work in under half of the steps leaves the median alone. It gates once it is a good part of the
 * whole, whichever heavy step each run caught. What a checkpoint copies is the point of it. */
static gboolean judge_mean(Gate *gate, enum counter count, struct tolerance tolerance)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    struct load was = before->loads[count], is = now->loads[count];
    const struct count_kind *kind = &count_table[count];
    tolerance.share += MEAN_SHARE;
    tolerance.amount += is.saved + (kind->unit == UNIT_BYTES ? TRACE_LARGE_COPY : 1);
    struct spread high = spread_exact(was.mean + (was.most - was.mean) / before->steady_steps);
    struct spread low = spread_exact(is.mean - (is.most - is.mean) / now->steady_steps);
    /* A longer run may reach an evaluation. Version 1 has no means of copied bytes. */
    if (MAX(is.step_of_most, is.step_of_second) > before->steps ||
        spread_compare(high, low, tolerance) <= 0 ||
        (before->is_version_1 && (count == COUNTER_H2D_BYTES || count == COUNTER_D2H_BYTES)))
        return FALSE;
    struct change change = change_of(kind->name, text_intern("mean %s", kind->name), kind->unit,
                                     spread_exact(was.mean), spread_exact(is.mean));
    change.outcome = OUTCOME_REGRESSED;
    change.fix = count_fix(count);
    change_lay_blame(&change, before, now, count);
    add_change(gate, change, " per step");
    return TRUE;
}

/* Says so if a count that gates is in only one of the runs. */
static gboolean both_have(Gate *gate, const struct setting *setting, enum counter count,
                          gboolean gating)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    const struct count_kind *kind = &count_table[count];
    gboolean is_stalls = kind->policy == POLICY_BY_CAUSE && !setting->is_off;
    if (before->has[count] && !now->has[count] && (gating || is_stalls))
        notices_add(gate->notices, NOTICE_COUNT_NOT_RECORDED, gate->before.name, kind->name,
                    kind->name);
    if (!before->has[count] && setting->is_set && gating &&
        (now->has[count] || kind->unit == UNIT_MILLISECONDS))
        notices_add(gate->notices, NOTICE_TOLERANCE_NOT_IN_BASELINE, kind->name, gate->before.name);
    if (!before->has[count] && now->has[count] && is_stalls && now->worst.value[count].most > 0) {
        struct change change =
            change_of(kind->name, kind->name, kind->unit, spread_exact(0), now->worst.value[count]);
        change.before = NULL;
        change.summary = text_intern("%s: %s. The baseline predates it.", kind->name, change.after);
        g_array_append_val(gate->changes, change);
    }
    return before->has[count] && now->has[count];
}

static gboolean has_wait_with(const Gate *gate, enum outcome outcome)
{
    for (guint i = 0; i < gate->changes->len; i++)
        if (gate_change(gate, i)->is_wait && gate_change(gate, i)->outcome == outcome)
            return TRUE;
    return FALSE;
}

/* The worst rank's, unless only a lighter rank's rose: then `*rank` is set to that one. */
static int compare_ranks(const Gate *gate, enum counter count, struct tolerance tolerance,
                         int *rank)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    int direction = spread_compare(before->worst.value[count], now->worst.value[count], tolerance);
    for (guint i = 0; direction <= 0 && count_is_kept_by_rank(count) && i < now->ranks->len; i++) {
        const struct figures *own = &g_array_index(now->ranks, struct figures, i);
        if (spread_compare(digest_rank(before, own->rank)->value[count], own->value[count],
                           tolerance) > 0) {
            *rank = own->rank;
            return 1;
        }
    }
    return direction;
}

static void judge_count(Gate *gate, const Config *config, enum counter count, double allowance)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    const struct count_kind *kind = &count_table[count];
    const struct setting *setting = &config->tolerances[count];
    gboolean gating = gates(gate, config, count);
    struct tolerance limit = setting->is_set && gating ? setting->tolerance : kind->tolerance;
    struct tolerance widened = {limit.share, limit.amount + allowance};
    if (!both_have(gate, setting, count, gating) || (kind->policy == POLICY_JOB && !gating))
        return;
    int rank = -1, direction = compare_ranks(gate, count, widened, &rank);
    if (direction <= 0 && gating && kind->has_mean && judge_mean(gate, count, widened))
        return;
    direction = direction > 0 ? direction : MIN(compare_ranks(gate, count, limit, &rank), 0);
    enum outcome outcome = direction > 0 ? OUTCOME_REGRESSED : OUTCOME_IMPROVED;
    /* The sum of the stalls only tells what their sites did. */
    gating |= kind->policy == POLICY_BY_CAUSE && has_wait_with(gate, outcome);
    /* Small changes are shown too, unless they come by chance. */
    gboolean is_exact = kind->has_mean || kind->tolerance.amount == 0;
    if (direction == 0 && kind->unit != UNIT_MILLISECONDS &&
        !compare_ranks(gate, count, is_exact ? (struct tolerance){0} : limit, &rank))
        return;
    struct change change = change_of(
        kind->name, rank < 0 ? kind->name : text_intern("%s on rank %d", kind->name, rank),
        kind->unit, digest_rank(before, rank)->value[count], digest_rank(now, rank)->value[count]);
    change.sums_waits = kind->policy == POLICY_BY_CAUSE;
    change.outcome = gating && direction ? outcome : OUTCOME_SHOWN;
    change.fix = count_fix(count);
    change_lay_blame(&change, before, now, count);
    /* Lines are the worst rank's, so one that a lighter rank now does as much has not risen. */
    if (rank >= 0 && !change.causes)
        change_lay_blame(&change, NULL, now, count);
    add_change(gate, change, kind->is_of_run ? "" : " per step");
}

static void judge_calls(Gate *gate, const struct counted_calls *before)
{
    const struct counted_calls *now = counted_calls_named(gate->now.digest->calls, before->name);
    if (!now) {
        notices_add(gate->notices, NOTICE_CALLS_NOT_RECORDED, gate->before.name, before->name,
                    before->name);
        return;
    }
    if (now->total == 0 && before->spread.most > 0) {
        notices_add(gate->notices, NOTICE_CALLS_GONE, before->name, gate->before.name);
        return;
    }
    const struct spread pairs[][2] = {
        {before->spread, now->spread},
        {spread_exact((double)before->per_backward), spread_exact((double)now->per_backward)}};
    /* A count that varies from step to step varies between passes too. */
    for (size_t i = 0; i < (before->spread.least == before->spread.most ? 2U : 1U); i++) {
        int direction = spread_compare(pairs[i][0], pairs[i][1], (struct tolerance){0});
        if (direction == 0)
            continue;
        const char *name = text_intern("calls of %s%s", before->name, i ? " per backward" : "");
        struct change change = change_of("calls", name, UNIT_CALLS, pairs[i][0], pairs[i][1]);
        change.outcome = direction > 0 ? OUTCOME_REGRESSED : OUTCOME_IMPROVED;
        change.fix = "call it once and keep the result, or call it less often.";
        change_find_function(&change, gate->now.digest, before->name);
        add_change(gate, change, i ? "" : " per step");
        return;
    }
}

void judge_figures(Gate *gate, const Config *config, struct allowance allowance)
{
    const struct figures *was = &gate->before.digest->worst, *is = &gate->now.digest->worst;
    double kept_near =
        was->value[COUNTER_CROSS_HOST_BYTES].usual - is->value[COUNTER_CROSS_HOST_BYTES].usual;
    /* A gather within one host gives each rank a larger share. */
    allowance.counts[COUNTER_COLLECTIVE_BYTES] += MAX(kept_near, 0);
    const GArray *calls = gate->before.digest->calls;
    for (guint i = 0; i < calls->len; i++)
        if (!g_array_index(calls, struct counted_calls, i).is_missing)
            judge_calls(gate, &g_array_index(calls, struct counted_calls, i));
    for (enum counter count = 0; count < COUNT_TABLE_SIZE; count++)
        judge_count(gate, config, count, allowance.counts[count_whole(count)]);
}
