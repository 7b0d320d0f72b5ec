/* Findings: those that are new or gone, and those that fire more or less than they did. */
#include <string.h>

#include "base/text.h"
#include "gate/judges.h"
#include "gate/lines.h"

enum {
    MOST_TRADED = 8, /* launches or tensors, for each wait that is gone */
};

/* What one firing of a rule's site adds to the step's counts, beside its wait. */
static const struct {
    const struct detector *detector;
    enum measure measure;
} consequences[] = {
    {&sync_h2d_copy, MEASURE_H2D_COPIES},
    {&sync_h2d_copy, MEASURE_TENSOR_ALLOCS},
    {&sync_d2h_copy, MEASURE_D2H_COPIES},
    {&small_collectives, MEASURE_COLLECTIVES},
};

static const char *rate_text(struct lines lines)
{
    const struct gate_site *site = lines.sites;
    const char *count = gate_spread_text(
        UNIT_CALLS, lines.count > 1 ? spread_exact(lines_rate(lines)) : site->count);
    if (site->count.most == 0 && site->steps_fired >= lines.steps)
        return "found";
    if (site->count.most == 0)
        return gate_text("found in %u of %u steps", site->steps_fired, lines.steps);
    if (lines.count > 1 || site->steps_fired >= lines.steps)
        return gate_text("%s per step", count);
    return gate_text("%s in %u of %u steps", count, site->steps_fired, lines.steps);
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

/* In a usual step. A cache's finding counts blocks, and waits once for them all. */
static double waits_of(const struct finding *finding)
{
    gboolean is_cache = finding->wait.kind == WAIT_FREE && finding->origin->in_allocator;
    return is_cache ? MIN(finding->per_step, 1) : finding->per_step;
}

static void allow_accepted(struct change *change, struct allowance *allowance)
{
    change->outcome = OUTCOME_ACCEPTED;
    change->statement = change->finding->accepted_by;
    if (wait_is_steady(&change->finding->wait))
        allowance->accepted[MEASURE_SYNCS] += waits_of(change->finding);
    for (size_t i = 0; i < G_N_ELEMENTS(consequences); i++)
        if (consequences[i].detector == change->finding->detector)
            allowance->accepted[consequences[i].measure] += change->after_value;
}

/* Whether the baseline was made by a release that did not see this wait, or saw it as several
 * findings. It has no count of stalls then. */
static gboolean predates(const Snapshot *baseline, const struct finding *finding)
{
    const struct host_wait *wait = &finding->wait;
    if (baseline->has[MEASURE_STALLS])
        return FALSE;
    if (!wait->kind)
        return g_str_has_prefix(finding->origin->call, "cuMem"); /* expandable segments */
    return wait->kind == WAIT_PAGEABLE_DOWNLOAD || wait->kind == WAIT_QUERY_LOOP ||
           wait->kind == WAIT_FREE || wait->follows_query || origin_is_barrier(finding->origin) ||
           finding->origin->sends_objects;
}

static void judge_key(Gate *gate, struct lines before, struct lines now,
                      struct allowance *allowance)
{
    struct difference difference = lines_compare(before, now, gate->before.snapshot->steps);
    const struct gate_site *site = difference.site;
    if (difference.doubt)
        notices_add(gate->notices, "short-run", EFFECT_NONE, "Not compared: %s in %s (%s) %s.",
                    site->rule, site->place.function, site->place.file, difference.doubt);
    if (difference.direction == 0)
        return;
    struct change change = {SUBJECT_SITE,
                            difference.direction > 0 ? OUTCOME_REGRESSED : OUTCOME_IMPROVED,
                            site->rule,
                            site->rule,
                            .before = before.count ? rate_text(before) : NULL,
                            .after = now.count ? rate_text(now) : NULL,
                            .before_value = lines_rate(before),
                            .after_value = lines_rate(now),
                            .place = site->place,
                            .operation = site->operation,
                            .severity = site->severity,
                            .finding = now.count ? site->finding : NULL};
    change.summary = summary_of(&change, site->severity, difference.direction);
    if (change.outcome == OUTCOME_REGRESSED && change.finding &&
        predates(gate->before.snapshot, change.finding))
        change.outcome = OUTCOME_SHOWN;
    else if (!before.count && change.finding && change.finding->accepted_by)
        allow_accepted(&change, allowance);
    g_array_append_val(gate->changes, change);
}

/* An array of struct lines, which point into `sites`. */
static GArray *group_by_key(GArray *sites, guint steps)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(struct lines));
    sites_sort(sites);
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *site = &g_array_index(sites, struct gate_site, i);
        if (i > 0 && sites_share_key(site - 1, site))
            g_array_index(keys, struct lines, keys->len - 1).count++;
        else
            g_array_append_vals(keys, &(struct lines){site, 1, steps}, 1);
    }
    return keys;
}

/* Empties the match. A file that is gone may have been renamed, or seen from another directory. */
static struct lines take_match(GArray *earlier, const struct gate_site *site, const Gate *gate)
{
    gboolean is_new_file = !snapshot_has_file(gate->before.snapshot, site->place.file);
    for (guint i = 0; i < earlier->len; i++) {
        struct lines *lines = &g_array_index(earlier, struct lines, i), match = *lines;
        const struct gate_site *each = lines->sites;
        if (lines->count == 0 || each->rule != site->rule || each->operation != site->operation ||
            each->place.function != site->place.function)
            continue;
        if (each->place.file == site->place.file ||
            (is_new_file && !snapshot_has_file(gate->now.snapshot, each->place.file))) {
            lines->count = 0;
            return match;
        }
    }
    return (struct lines){.steps = gate->before.snapshot->steady_steps};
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

static gboolean replaces(const struct change *added, const struct change *gone)
{
    return gone->outcome == OUTCOME_IMPROVED && !gone->after && gone->rule == added->rule &&
           place_compare(&gone->place, &added->place) == 0 &&
           added->after_value <= gone->before_value && added->severity <= gone->severity;
}

/* A function that waits as often as it did, by another operation, has added nothing: a copy_() from
 * pageable memory has become a to() from pinned memory, say. */
static void allow_other_operations(Gate *gate)
{
    g_autofree gboolean *is_replaced = g_new0(gboolean, gate->changes->len + 1);
    for (guint i = 0; i < gate->changes->len; i++) {
        struct change *added = &g_array_index(gate->changes, struct change, i);
        if (added->outcome != OUTCOME_REGRESSED || added->before || !added->finding ||
            !added->finding->wait.kind)
            continue;
        for (guint j = 0; j < gate->changes->len && added->outcome == OUTCOME_REGRESSED; j++) {
            if (is_replaced[j] || !replaces(added, gate_change(gate, j)))
                continue;
            is_replaced[j] = TRUE;
            added->outcome = OUTCOME_SHOWN;
        }
    }
}

static void allow_unadopted(Gate *gate, struct allowance *allowance)
{
    const GArray *sites = gate->now.snapshot->sites;
    for (guint i = 0; i < sites->len; i++) {
        const struct finding *finding = g_array_index(sites, struct gate_site, i).finding;
        if (!finding || !predates(gate->before.snapshot, finding))
            continue;
        gate->has_unadopted_waits = TRUE;
        if (finding->wait.kind && !finding->origin->sends_objects)
            allowance->unadopted[MEASURE_SYNCS] += waits_of(finding);
    }
    if (gate->has_unadopted_waits)
        notices_add(gate->notices, "older-baseline", EFFECT_NONE,
                    "%s is from a release that did not count some of this run's waits, so those "
                    "are only shown. Update the baseline to gate on them.",
                    gate->before.name);
}

void judge_sites(Gate *gate, struct allowance *allowance)
{
    const Snapshot *before = gate->before.snapshot, *now = gate->now.snapshot;
    g_autoptr(GArray) earlier_sites = g_array_copy(before->sites);
    g_autoptr(GArray) sites = g_array_copy(now->sites);
    g_autoptr(GArray) earlier = group_by_key(earlier_sites, before->steady_steps);
    g_autoptr(GArray) keys = group_by_key(sites, now->steady_steps);
    for (guint i = 0; i < keys->len; i++) {
        struct lines lines = g_array_index(keys, struct lines, i);
        judge_key(gate, take_match(earlier, lines.sites, gate), lines, allowance);
    }
    for (guint i = 0; i < earlier->len; i++)
        judge_key(gate, g_array_index(earlier, struct lines, i),
                  (struct lines){.steps = now->steady_steps}, allowance);
    allow_other_operations(gate);
    allow_trades(gate, allowance);
    allow_unadopted(gate, allowance);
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
