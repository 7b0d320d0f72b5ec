/* Causes, rank by rank: those that are new or gone, and those that do more or less than before. */
#include <string.h>

#include "base/text.h"
#include "gate/judges.h"
#include "gate/ledger.h"

/* What one firing of a rule's site adds to the step's counts, beside its wait. */
static const struct {
    const struct detector *detector;
    enum counter count;
} consequences[] = {
    {&sync_h2d_copy, COUNTER_H2D_COPIES},
    {&sync_h2d_copy, COUNTER_H2D_BYTES},
    {&sync_h2d_copy, COUNTER_TENSOR_ALLOCS},
    {&sync_d2h_copy, COUNTER_D2H_COPIES},
    {&sync_d2h_copy, COUNTER_D2H_BYTES},
    {&small_collectives, COUNTER_COLLECTIVES},
    {&small_collectives, COUNTER_COLLECTIVE_BYTES},
};

/* One change, however many ranks have it. */
struct entry {
    const struct gate_site *old, *new; /* either may be NULL */
    enum outcome outcome;
    const char *excuse; /* why it is only shown, or NULL */
    GArray *ranks;      /* int */
};

static const char *rate_text(const struct gate_site *site)
{
    const struct burden *burden = &site->burden;
    double first = burden->usual.most > 0 ? burden->usual.most : burden->outside.total;
    const char *noun = site->is_wait ? gate_text(" stall%s", text_plural((guint64)first)) : "";
    const char *usual = gate_spread_text(UNIT_CALLS, burden->usual);
    if (first == 0)
        return site->is_wait ? "no stall" : "found";
    if (burden->outside.steps == 0)
        return gate_text("%s%s per step", usual, noun);
    if (burden->usual.most == 0)
        return gate_text("%.0f%s outside the usual step", first, noun);
    return gate_text("%s%s per step and %.0f more", usual, noun, burden->outside.total);
}

static const char *summary_of(const struct change *change, const struct entry *entry,
                              const char *ranks)
{
    const char *where = ranks ? gate_text(" on %s %s", text_rank_noun(ranks), ranks) : "";
    const char *excuse = entry->excuse ? gate_text(": %s", entry->excuse) : "";
    gboolean has_count = change->before_value + change->after_value > 0;
    if (!entry->new)
        return gate_text("%s is gone%s%s.", change->rule, where,
                         has_count ? gate_text(": it was %s", change->before) : "");
    if (!entry->old)
        return gate_text("New %s %s%s%s%s.", change->rule, severity_name(change->severity), where,
                         has_count ? gate_text(", %s", change->after) : "", excuse);
    return gate_text("%s %s from %s to %s%s%s.", entry->old->rule,
                     entry->outcome == OUTCOME_IMPROVED ? "fell" : "rose", change->before,
                     change->after, where, excuse);
}

static void allow_accepted(const struct finding *finding, double *accepted)
{
    if (finding->has_burden && finding_is_wait(finding)) {
        accepted[COUNTER_SYNCS] += finding->per_step;
        accepted[COUNTER_STALLS] += finding->stalls.usual.most;
        accepted[COUNTER_OUTSIDE_STALLS] += finding->stalls.outside.total;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(consequences); i++) {
        gboolean is_size = count_table[consequences[i].count].unit == UNIT_BYTES;
        if (consequences[i].detector == finding->detector)
            accepted[consequences[i].count] +=
                finding->per_step * (is_size ? (double)finding->most_bytes : 1);
    }
}

static void add_change(Gate *gate, const struct entry *entry, double *accepted)
{
    const struct gate_site *old = entry->old, *new = entry->new, *site = new ? new : old;
    guint old_steps = MAX(gate->before.snapshot->steps, 1),
          steps = MAX(gate->now.snapshot->steps, 1);
    g_autofree char *ranks = text_ranges(entry->ranks);
    struct change change = {SUBJECT_SITE,
                            entry->outcome,
                            site->rule,
                            site->rule,
                            .before = old ? rate_text(old) : NULL,
                            .after = new ? rate_text(new) : NULL,
                            .before_value =
                                old ? burden_total(&old->burden, old_steps) / old_steps : 0,
                            .after_value = new ? burden_total(&new->burden, steps) / steps : 0,
                            .place = site->place,
                            .operation = site->operation,
                            .severity = site->severity};
    gboolean is_on_all =
        entry->ranks->len >= gate->now.snapshot->ranks->len || gate->before.snapshot->is_version_1;
    change.summary = summary_of(&change, entry, is_on_all ? NULL : ranks);
    if (new &&new->finding) {
        struct finding *own = g_memdup2(new->finding, sizeof *own);
        own->ranks = entry->ranks->len;
        own->rank_list = g_intern_string(ranks);
        g_ptr_array_add(gate->findings, own);
        change.listed = analysis_listed_finding(gate->now.analysis, own);
        change.finding = is_on_all && change.listed ? change.listed : own;
        change.fix = own->fix;
    }
    if (entry->outcome == OUTCOME_ACCEPTED) {
        change.statement = new->finding->accepted_by;
        allow_accepted(new->finding, accepted);
    }
    g_array_append_val(gate->changes, change);
}

/* An emptied cache is a cause and a wait at one line, and is told once. */
static void note(GArray *entries, struct entry entry, int rank)
{
    const struct gate_site *site = entry.new ? entry.new : entry.old;
    for (guint i = entries->len; i-- > 0;) {
        struct entry *each = &g_array_index(entries, struct entry, i);
        const struct gate_site *other = each->new ? each->new : each->old;
        if (each->outcome != entry.outcome || !each->new != !entry.new ||
            other->place.code != site->place.code || other->place.frame != site->place.frame ||
            sites_compare(other, site) != 0)
            continue;
        if (site->is_wait && !other->is_wait)
            *each = (struct entry){entry.old, entry.new, entry.outcome, entry.excuse, each->ranks};
        if (g_array_index(each->ranks, int, each->ranks->len - 1) != rank)
            g_array_append_val(each->ranks, rank);
        return;
    }
    entry.ranks = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)), &rank, 1);
    g_array_append_val(entries, entry);
}

/* Version 1 has neither the steps outside the steady ones, nor notes that are no waits. One with no
 * stalls is from before the recorder saw every kind of wait. */
static gboolean predates(const Snapshot *baseline, const struct gate_site *site)
{
    const struct finding *finding = site->finding;
    g_auto(GStrv) rules = g_strsplit(baseline->facts[FACT_RULES], " ", -1);
    if (!g_strv_contains((const char *const *)rules, site->rule))
        return TRUE;
    if (!finding)
        return FALSE;
    const struct host_wait *wait = &finding->wait;
    if (baseline->is_version_1 &&
        (finding->is_outside_loop || (!site->is_wait && finding->severity == SEVERITY_NOTE)))
        return TRUE;
    return !baseline->has[COUNTER_STALLS] &&
           (wait->kind == WAIT_PAGEABLE_DOWNLOAD || wait->kind == WAIT_QUERY_LOOP ||
            (wait->kind == WAIT_FREE && site->is_wait) || wait->follows_query ||
            origin_is_barrier(finding->origin) || finding->origin->sends_objects ||
            g_str_has_prefix(finding->origin->call, "cuMem"));
}

static gboolean is_tolerated(const Gate *gate, const Config *config, guint rank, enum counter count)
{
    const struct setting *setting = &config->tolerances[count];
    return setting->is_off ||
           (setting->is_set &&
            spread_compare(snapshot_rank(gate->before.snapshot, rank)->value[count],
                           snapshot_rank(gate->now.snapshot, rank)->value[count],
                           setting->tolerance) <= 0);
}

/* NULL if it fails the gate. */
static const char *excuse_for(const Gate *gate, const Config *config, guint rank,
                              const struct account *new)
{
    const struct gate_site *site = new->site;
    if (predates(gate->before.snapshot, site))
        return "the baseline predates it";
    if (new->is_unreached &&new->left.total == 0)
        return "it begins after the baseline's last step";
    if (site->is_cause && !new->is_known)
        return NULL;
    if (!site->is_wait)
        return !site->is_cause         ? "it is no part of the loop"
               : gate->has_job_changed ? "the job changed"
                                       : NULL;
    if (new->left.usual == 0 && new->left.total <= 1)
        return new->left.total > 0 ? "one stall in a run does not gate" : "it adds no stall";
    return is_tolerated(gate, config, rank,
                        new->left.usual > 0 ? COUNTER_STALLS : COUNTER_OUTSIDE_STALLS)
               ? "the config tolerates it"
               : NULL;
}

/* Its sites are NULL if there is nothing to tell. */
static struct entry entry_for(const Gate *gate, const Config *config, guint rank,
                              const struct account *new)
{
    const struct gate_site *old = new->partner &&new->is_known ? new->partner->site : NULL;
    if (new->left.usual == 0 && new->left.total == 0 && new->is_known &&
        !(new->is_unreached &&old && old->burden.outside.steps == 0)) {
        old = new->partner &&new->partner->has_fallen ? old : new->remains_of;
        return (struct entry){old, old ? new->site : NULL, .outcome = OUTCOME_IMPROVED};
    }
    const char *excuse = excuse_for(gate, config, rank, new);
    const struct finding *finding = new->site->finding;
    if (!excuse && !old && finding && finding->accepted_by)
        return (struct entry){NULL, new->site, .outcome = OUTCOME_ACCEPTED};
    if (excuse && !new->site->is_wait && !new->site->is_cause)
        return (struct entry){0};
    return (struct entry){old, new->site, excuse ? OUTCOME_SHOWN : OUTCOME_REGRESSED,
                          .excuse = excuse};
}

static GArray *accounts_of(const GArray *sites, guint rank, gboolean takes_all)
{
    GArray *accounts = g_array_new(FALSE, FALSE, sizeof(struct account));
    for (guint i = 0; i < sites->len; i++) {
        const struct gate_site *site = &g_array_index(sites, struct gate_site, i);
        if (takes_all || !site->ranks || text_ranges_hold(site->ranks, rank))
            g_array_append_vals(accounts, &(struct account){.site = site}, 1);
    }
    return accounts;
}

/* The run's sites as version 1 would have held them, but for the waits that are no stalls. */
static GArray *as_version_1(const Gate *gate)
{
    const Snapshot *now = gate->now.snapshot;
    GArray *sites = g_array_new(FALSE, FALSE, sizeof(struct gate_site));
    for (guint i = 0; i < now->sites->len; i++) {
        struct gate_site site = g_array_index(now->sites, struct gate_site, i);
        const struct finding *own = site.finding;
        double most = site.burden.usual.most + site.burden.outside.most;
        if (own && own->has_burden && !own->is_outside_loop) {
            struct spread count = {MIN(own->count.least, most), MIN(own->count.usual, most),
                                   MIN(own->count.most, most)};
            site.burden = burden_of_steady_steps(
                now, count, own->steps_fired * now->steady_steps / MAX(own->steady_steps, 1));
            site.burden.outside.first_step = own->is_rare ? own->first_step : 0;
        }
        struct gate_site *last =
            sites->len ? &g_array_index(sites, struct gate_site, sites->len - 1) : NULL;
        if (!last || last->ranks == site.ranks || last->place.frame != site.place.frame ||
            last->is_wait != site.is_wait || sites_compare(last, &site) != 0)
            g_array_append_val(sites, site);
        else if (burden_total(&site.burden, now->steps) > burden_total(&last->burden, now->steps))
            *last = site;
    }
    return sites;
}

void judge_sites(Gate *gate, const Config *config, double *accepted)
{
    const struct runs runs = {gate->before.snapshot, gate->now.snapshot};
    gboolean as_one = runs.before->is_version_1 || runs.now->is_version_1;
    g_autoptr(GArray) sites =
        runs.before->is_version_1 ? as_version_1(gate) : g_array_ref(runs.now->sites);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (guint rank = 0; rank < (as_one ? 1 : MAX(runs.now->ranks->len, 1)); rank++) {
        g_autoptr(GArray) old = accounts_of(runs.before->sites, rank, as_one);
        g_autoptr(GArray) new = accounts_of(sites, rank, as_one);
        g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
        int number = gate_rank_number(gate, rank);
        ledger_settle(runs, rank, old, new);
        for (guint i = 0; i < new->len; i++) {
            struct entry entry =
                entry_for(gate, config, rank, &g_array_index(new, struct account, i));
            g_hash_table_add(told, (void *)entry.old);
            if (entry.new)
                note(entries, entry, number);
        }
        for (guint i = 0; i < old->len; i++) {
            const struct account *each = &g_array_index(old, struct account, i);
            if (!each->partner && each->has_fallen && !g_hash_table_contains(told, each->site) &&
                (each->site->is_wait || each->site->is_cause))
                note(entries, (struct entry){each->site, .outcome = OUTCOME_IMPROVED}, number);
        }
    }
    for (guint i = 0; i < entries->len; i++) {
        add_change(gate, &g_array_index(entries, struct entry, i), accepted);
        g_array_unref(g_array_index(entries, struct entry, i).ranks);
    }
}
