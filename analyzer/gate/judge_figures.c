/* The counts of a whole step, and the calls of counted functions. */
#include <string.h>

#include "gate/judges.h"

#define MEAN_SHARE 0.25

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

static gboolean has_rule(const Snapshot *snapshot, const struct detector *detector)
{
    for (guint i = 0; i < snapshot->sites->len; i++)
        if (strcmp(g_array_index(snapshot->sites, struct gate_site, i).rule, detector->rule) == 0)
            return TRUE;
    return FALSE;
}

static void make_allowance(struct change *change, const struct allowance *allowance,
                           enum measure measure, const struct spread figures[2],
                           struct tolerance tolerance)
{
    tolerance.amount += allowance->accepted[measure];
    if (spread_compare(figures[0], figures[1], tolerance) <= 0) {
        change->outcome = OUTCOME_ACCEPTED;
        return;
    }
    tolerance.amount += allowance->unadopted[measure];
    if (spread_compare(figures[0], figures[1], tolerance) <= 0) {
        change->outcome = OUTCOME_SHOWN;
        return;
    }
    tolerance.amount += allowance->traded[measure];
    if (spread_compare(figures[0], figures[1], tolerance) <= 0) {
        change->outcome = OUTCOME_SHOWN;
        change->causes =
            gate_text("%s, in place of a wait", change->causes ? change->causes : "work");
    }
}

/* Work in under half of the steps leaves the median alone. It gates once it is a good part of the
 * whole, whichever of their heaviest steps the two runs happened to catch. */
static void judge_mean(Gate *gate, enum measure measure, struct tolerance tolerance,
                       double accepted)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    struct load was = before->loads[measure], is = now->loads[measure];
    enum unit unit = measures[measure].unit;
    tolerance.share += MEAN_SHARE;
    tolerance.amount += accepted + (unit == UNIT_BYTES ? TRACE_LARGE_COPY : 1);
    struct spread high = spread_exact(was.mean + (was.most - was.mean) / before->steady_steps);
    struct spread low = spread_exact(is.mean - (is.most - is.mean) / now->steady_steps);
    /* A longer run may reach an evaluation that the baseline did not. */
    if (MAX(is.step_of_most, is.step_of_second) > before->steps ||
        spread_compare(high, low, tolerance) <= 0)
        return;
    struct change change =
        change_of(measures[measure].name, gate_text("mean %s", measures[measure].name), unit,
                  spread_exact(was.mean), spread_exact(is.mean));
    change.outcome = OUTCOME_REGRESSED;
    change.causes =
        gate_text("some steps have up to %s", gate_spread_text(unit, spread_exact(is.most)));
    add_change(gate, change, 1, " per step");
}

static void judge_measure(Gate *gate, enum measure measure, struct tolerance tolerance,
                          const struct allowance *allowance)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    const struct measure_kind *kind = &measures[measure];
    /* With a known leak, the peak tells only how long the run was. */
    tolerance.is_off |=
        kind->is_peak && before->steps != now->steps && has_rule(before, &memory_growth);
    if (before->has[measure] && !now->has[measure] && !tolerance.is_off)
        notices_add(
            gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
            "%s has %s, and this run does not. To do without, add to the config: tolerance %s off",
            gate->before.name, kind->name, kind->name);
    if (!before->has[measure] && kind->tolerance.is_off && !tolerance.is_off)
        notices_add(gate->notices, "missing-count", EFFECT_INCONCLUSIVE,
                    "The config has a tolerance for %s, which %s does not have.", kind->name,
                    gate->before.name);
    if (!before->has[measure] || !now->has[measure])
        return;
    struct spread was = before->measures[measure], is = now->measures[measure];
    int direction = spread_compare(was, is, tolerance.is_off ? kind->tolerance : tolerance);
    if (direction == 0 && kind->is_exact && !tolerance.is_off)
        judge_mean(gate, measure, tolerance,
                   allowance->accepted[measure] + allowance->unadopted[measure]);
    if (direction == 0 && kind->unit != UNIT_MILLISECONDS)
        return;
    struct change change = change_of(kind->name, kind->name, kind->unit, was, is);
    change.outcome = tolerance.is_off || direction == 0 ? OUTCOME_SHOWN
                     : direction > 0                    ? OUTCOME_REGRESSED
                                                        : OUTCOME_IMPROVED;
    change_lay_blame(&change, before, now,
                     measure == MEASURE_HOST_ALLOCS ? MEASURE_HOOK_ALLOCS : measure, direction);
    if (change.outcome == OUTCOME_REGRESSED)
        make_allowance(&change, allowance, measure, (struct spread[]){was, is}, tolerance);
    add_change(gate, change, direction, kind->is_peak ? "" : " per step");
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
        change_find_function(&change, gate->now.snapshot, before->name);
        add_change(gate, change, direction, i ? "" : " per step");
        return;
    }
}

void judge_figures(Gate *gate, const Config *config, const struct allowance *allowance)
{
    const GArray *calls = gate->before.snapshot->calls;
    for (guint i = 0; i < calls->len; i++)
        judge_calls(gate, &g_array_index(calls, struct gate_calls, i));
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        judge_measure(gate, measure, config->tolerances[measure], allowance);
}
