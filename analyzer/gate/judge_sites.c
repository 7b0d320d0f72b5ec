/* Findings: those that are new or gone, and those that fire more or less than they did. */
#include <string.h>

#include "base/text.h"
#include "gate/judges.h"

enum {
    LEAST_FIRINGS = 2, /* for a note to gate */
    MOST_TRADED = 8,   /* launches or tensors, for each wait that is gone */
};

/* What one firing of a rule's site adds to the step's counts. */
static const struct {
    const struct detector *detector;
    enum measure measure;
} consequences[] = {
    {&sync_h2d_copy, MEASURE_SYNCS},           {&sync_h2d_copy, MEASURE_H2D_COPIES},
    {&sync_h2d_copy, MEASURE_TENSOR_ALLOCS},   {&sync_d2h_copy, MEASURE_SYNCS},
    {&sync_d2h_copy, MEASURE_D2H_COPIES},      {&explicit_sync, MEASURE_SYNCS},
    {&small_collectives, MEASURE_COLLECTIVES},
};

static const char *rate_text(const struct gate_site *site, guint steady_steps)
{
    const char *count = gate_spread_text(UNIT_CALLS, site->count);
    if (site->count.most == 0)
        return "found";
    if (site->steps_fired >= steady_steps)
        return gate_text("%s per step", count);
    return gate_text("%s in %u of %u steps", count, site->steps_fired, steady_steps);
}

static double rate_of(const struct gate_site *site, guint steady_steps)
{
    return site->count.usual * site->steps_fired / MAX(steady_steps, 1);
}

static const char *summary_of(const struct change *change, enum severity severity, int direction)
{
    gboolean has_count = change->before_value + change->after_value > 0;
    const char *rate = change->after ? change->after : change->before;
    rate = has_count ? gate_text(", %s", rate) : "";
    if (!change->after)
        return gate_text("%s is gone%s.", change->rule,
                         has_count ? gate_text(": it was %s", change->before) : "");
    if (!change->before)
        return gate_text("New %s %s%s.", change->rule, severity_name(severity), rate);
    return gate_text("%s %s from %s to %s.", change->rule, direction > 0 ? "rose" : "fell",
                     change->before, change->after);
}

static struct change *add_change(Gate *gate, const struct gate_site *before,
                                 const struct gate_site *now, int direction)
{
    const struct gate_site *site = now ? now : before;
    struct change change = {SUBJECT_SITE,
                            direction > 0 ? OUTCOME_REGRESSED : OUTCOME_IMPROVED,
                            site->rule,
                            site->rule,
                            .place = site->place,
                            .operation = site->operation,
                            .finding = now ? now->finding : NULL};
    if (before) {
        change.before = rate_text(before, gate->before.snapshot->steady_steps);
        change.before_value = rate_of(before, gate->before.snapshot->steady_steps);
    }
    if (now) {
        change.after = rate_text(now, gate->now.snapshot->steady_steps);
        change.after_value = rate_of(now, gate->now.snapshot->steady_steps);
    }
    change.summary = summary_of(&change, site->severity, direction);
    g_array_append_val(gate->changes, change);
    return &g_array_index(gate->changes, struct change, gate->changes->len - 1);
}

/* One firing more or less may be only where the run began and ended. */
static gboolean fires_more_often(const struct gate_site *site, guint steps,
                                 const struct gate_site *other, guint other_steps)
{
    return (site->steps_fired - 1.0) / steps > (other->steps_fired + 1.0) / other_steps;
}

static int direction_of(const Gate *gate, const struct gate_site *before,
                        const struct gate_site *now)
{
    guint before_steps = gate->before.snapshot->steady_steps,
          steps = gate->now.snapshot->steady_steps;
    int by_count = spread_compare(before->count, now->count, (struct tolerance){0});
    int by_steps = fires_more_often(now, steps, before, before_steps) -
                   fires_more_often(before, before_steps, now, steps);
    /* Reading ten values every tenth step is no worse than one in each. */
    if (by_count * by_steps < 0)
        return rate_of(now, steps) > rate_of(before, before_steps) * 1.25 ? 1 : -1;
    return by_count ? by_count : by_steps;
}

/* The same file and regularity are preferred. But a file may be renamed, or seen from another
 * working directory. */
static struct gate_site *take_match(GArray *earlier, gboolean *taken, const struct gate_site *site,
                                    gboolean is_strict)
{
    for (guint i = 0; i < earlier->len; i++) {
        struct gate_site *each = &g_array_index(earlier, struct gate_site, i);
        if (taken[i] || each->rule != site->rule || each->operation != site->operation ||
            each->place.function != site->place.function ||
            (is_strict && (each->place.file != site->place.file || each->is_rare != site->is_rare)))
            continue;
        taken[i] = TRUE;
        return each;
    }
    return NULL;
}

/* The sites that a run like the other would have shown too, if it had them. */
static GArray *comparable_sites(Gate *gate, const struct side *side, const Snapshot *other)
{
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct gate_site));
    for (guint i = 0; i < side->snapshot->sites->len; i++) {
        const struct gate_site *site = &g_array_index(side->snapshot->sites, struct gate_site, i);
        const struct finding *finding = site->finding;
        gboolean is_late = finding && site->is_rare && finding->first_step > other->steps;
        if (is_late && site->steps_fired >= LEAST_FIRINGS)
            notices_add(
                gate->notices, "short-baseline", EFFECT_NONE,
                "Not compared: %s at %s:%u first fires in step %u, and %s has only %u steps.",
                site->rule, site->place.file, site->place.frame->line, finding->first_step,
                gate->before.name, other->steps);
        if (!is_late)
            g_array_append_vals(sites, site, 1);
    }
    return sites;
}

static gboolean can_fail(const struct gate_site *site)
{
    return site->severity > SEVERITY_NOTE || (site->steps_fired >= LEAST_FIRINGS &&
                                              !(site->finding && site->finding->stops_after_step));
}

static void add_new_site(Gate *gate, const struct gate_site *site, struct allowance *allowance)
{
    struct change *change = add_change(gate, NULL, site, 1);
    if (!site->finding || !site->finding->accepted_by)
        return;
    change->outcome = OUTCOME_ACCEPTED;
    change->statement = site->finding->accepted_by;
    for (size_t i = 0; i < G_N_ELEMENTS(consequences); i++)
        if (consequences[i].detector == site->finding->detector && !site->is_rare)
            allowance->accepted[consequences[i].measure] += site->count.most;
}

static gboolean waits(const char *rule)
{
    const struct detector *const *detector = detectors;
    while (*detector && strcmp((*detector)->rule, rule) != 0)
        detector++;
    return *detector && (*detector)->blocks;
}

/* To be rid of a wait, a function makes the value on the GPU or decides there. That takes a few
 * kernels, and the fix must not fail the gate for them. */
static void allow_trades(const Gate *gate, struct allowance *allowance)
{
    static const enum measure prices[] = {MEASURE_LAUNCHES, MEASURE_MEMSETS, MEASURE_D2D_COPIES,
                                          MEASURE_TENSOR_ALLOCS};
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    for (guint i = 0; i < gate->changes->len; i++) {
        const struct change *change = gate_change(gate, i);
        double saved = change->before_value - change->after_value;
        const Snapshot *home = change->after ? now : before;
        for (size_t j = 0;
             change->outcome == OUTCOME_IMPROVED && waits(change->rule) && j < G_N_ELEMENTS(prices);
             j++) {
            double rise = function_value(now, home, &change->place, prices[j]) -
                          function_value(before, home, &change->place, prices[j]);
            allowance->traded[prices[j]] += CLAMP(rise, 0, MOST_TRADED * MAX(saved, 0));
        }
    }
}

void judge_sites(Gate *gate, struct allowance *allowance)
{
    g_autoptr(GArray) earlier = g_array_copy(gate->before.snapshot->sites);
    g_autoptr(GArray) sites = comparable_sites(gate, &gate->now, gate->before.snapshot);
    /* A line that fired once must not add to the count of another in its function. */
    for (guint i = sites->len; i-- > 0;)
        if (!can_fail(&g_array_index(sites, struct gate_site, i)))
            g_array_remove_index(sites, i);
    sites_merge(earlier);
    sites_merge(sites);
    g_autofree gboolean *taken = g_new0(gboolean, earlier->len + 1);
    g_autofree struct gate_site **matches = g_new0(struct gate_site *, sites->len + 1);
    for (int is_strict = TRUE; is_strict >= FALSE; is_strict--)
        for (guint i = 0; i < sites->len; i++)
            if (!matches[i])
                matches[i] = take_match(earlier, taken, &g_array_index(sites, struct gate_site, i),
                                        is_strict);
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *site = &g_array_index(sites, struct gate_site, i);
        int direction = matches[i] ? direction_of(gate, matches[i], site) : 0;
        if (!matches[i])
            add_new_site(gate, site, allowance);
        else if (direction)
            add_change(gate, matches[i], site, direction);
    }
    for (guint i = 0; i < earlier->len; i++) {
        const struct gate_site *site = &g_array_index(earlier, struct gate_site, i);
        double expected = (site->steps_fired - 1.0) * gate->now.snapshot->steady_steps /
                          gate->before.snapshot->steady_steps;
        if (!taken[i] && expected >= LEAST_FIRINGS)
            add_change(gate, site, NULL, -1);
    }
    allow_trades(gate, allowance);
}

void judge_findings(Gate *gate)
{
    const GArray *findings = gate->now.analysis->findings;
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        g_autofree char *rate = text_number(finding->per_step);
        const char *rule = finding->detector->rule;
        gboolean has_count = finding->per_step > 0 && !finding->detector->count_varies;
        struct change change = {SUBJECT_SITE,
                                finding->accepted_by                  ? OUTCOME_ACCEPTED
                                : finding->severity == SEVERITY_ERROR ? OUTCOME_REGRESSED
                                                                      : OUTCOME_SHOWN,
                                rule,
                                rule,
                                .after = has_count ? gate_text("%s per step", rate) : "found",
                                .after_value = finding->per_step,
                                .place = place_at(finding->origin->location, finding->origin),
                                .operation = gate_text("%s", finding->origin->operation),
                                .finding = finding,
                                .statement = finding->accepted_by};
        change.summary = gate_text("%s %s%s%s.", rule, severity_name(finding->severity),
                                   has_count ? ", " : "", has_count ? change.after : "");
        g_array_append_val(gate->changes, change);
    }
}
