/* Causes, rank by rank: those that are new or gone, and those that do more or less than before. */
#include "base/text.h"
#include "gate/judges.h"
#include "gate/matching.h"

enum {
    FEW_STALLS = 4,        /* in one step of the whole run, as when a final result is printed */
    LAUNCHES_PER_STALL = 8 /* what it takes to decide on the GPU instead */
};

/* One change, however many ranks have it. */
struct entry {
    const struct gate_site *old, *now; /* either may be NULL */
    enum outcome outcome;
    const char *reason; /* or NULL */
    GArray *ranks;      /* int */
};

static const char *summary_of(const struct change *change, const struct entry *entry,
                              const char *ranks)
{
    const char *where = ranks ? text_intern(" on %s %s", text_rank_noun(ranks), ranks) : "";
    gboolean has_count = change->before_value + change->after_value > 0;
    if (!entry->now)
        return text_intern("%s is gone%s%s%s.", change->rule, where, has_count ? ": it was " : "",
                           has_count ? change->before : "");
    const char *end = entry->reason ? text_intern("%s: %s", where, entry->reason) : where;
    if (!entry->old)
        return text_intern("New %s %s%s%s%s.", change->rule, severity_name(entry->now->severity),
                           has_count ? ", " : "", has_count ? change->after : "", end);
    if (entry->reason && outcome_gates(entry->outcome))
        return text_intern("%s changed%s.", change->rule, end);
    return text_intern("%s %s from %s to %s%s.", entry->old->rule,
                       entry->outcome == OUTCOME_IMPROVED ? "fell" : "rose", change->before,
                       change->after, end);
}

/* What an accepted site adds to the counts does not fail, and nor does the price of a fix. */
static void add_allowance(const struct entry *entry, const struct change *change, double *allowance)
{
    const struct finding *finding = entry->now ? entry->now->finding : NULL;
    if (entry->outcome == OUTCOME_ACCEPTED)
        finding_add_counts(finding, allowance);
    if (entry->outcome != OUTCOME_IMPROVED || !change->is_wait)
        return;
    allowance[COUNTER_LAUNCHES] +=
        LAUNCHES_PER_STALL * MAX(change->before_value - change->after_value, 0);
    /* A pinned upload is several times as fast, so it may be of a wider type. */
    if (finding && entry->reason)
        allowance[COUNTER_H2D_BYTES] += finding->per_step * (double)finding->most_bytes;
}

static void add_change(Gate *gate, const struct entry *entry, double *allowance)
{
    const struct gate_site *old = entry->old, *now = entry->now, *site = now ? now : old;
    const Digest *before = gate->before.digest;
    struct change change = {SUBJECT_SITE,
                            entry->outcome,
                            site->rule,
                            site->rule,
                            .place = site->place,
                            .operation = site->operation,
                            .is_wait = site->is_wait || (old && old->is_wait)};
    if (old)
        change.before = frequency_text(&old->frequency, old->counts_stalls, before->steps,
                                       &change.before_value);
    if (now)
        change.after = frequency_text(&now->frequency, now->counts_stalls, gate->now.digest->steps,
                                      &change.after_value);
    gboolean is_on_all = entry->ranks->len >= gate->now.digest->ranks->len;
    g_autofree char *ranks = text_ranges(entry->ranks);
    /* Version 1 does not say which ranks had a site. */
    if (before->is_version_1 && entry->outcome == OUTCOME_IMPROVED && !is_on_all)
        return;
    change.summary = summary_of(&change, entry, is_on_all ? NULL : ranks);
    if (now && now->finding) {
        struct finding *own = g_memdup2(now->finding, sizeof *own);
        own->ranks = entry->ranks->len;
        own->rank_list = g_intern_string(ranks);
        g_ptr_array_add(gate->findings, own);
        change.listed = own->listed;
        change.finding = is_on_all && change.listed ? change.listed : own;
        change.fix = own->fix;
        change.statement = entry->outcome == OUTCOME_ACCEPTED ? own->accepted_by : NULL;
    }
    add_allowance(entry, &change, allowance);
    g_array_append_val(gate->changes, change);
}

/* An emptied cache is a cause and a wait at one line, and is told once. */
static void note(GArray *entries, struct entry entry, int rank)
{
    const struct gate_site *site = entry.now ? entry.now : entry.old;
    for (guint i = entries->len; i-- > 0;) {
        struct entry *each = &g_array_index(entries, struct entry, i);
        const struct gate_site *other = each->now ? each->now : each->old;
        if (each->outcome != entry.outcome || !each->now != !entry.now ||
            other->place.frame != site->place.frame || sites_compare(other, site) != 0)
            continue;
        if (g_array_index(each->ranks, int, each->ranks->len - 1) != rank)
            g_array_append_val(each->ranks, rank);
        return;
    }
    entry.ranks = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int)), &rank, 1);
    g_array_append_val(entries, entry);
}

/* Version 1 has only steady steps, and no notes but those of waits. A baseline with no stalls is
 * from a recorder that saw only syncs and blocking copies. */
static gboolean predates(const Digest *baseline, const struct gate_site *site)
{
    const struct finding *finding = site->finding;
    if (!digest_knows_rule(baseline, site->rule))
        return TRUE;
    return finding &&
           ((!baseline->has[COUNTER_STALLS] && finding_needs_all_waits(finding)) ||
            (baseline->is_version_1 && (finding->is_outside_loop || finding->is_unlisted ||
                                        (!site->is_wait && site->severity == SEVERITY_NOTE))));
}

static gboolean is_past_tolerance(const Gate *gate, const Config *config, int rank,
                                  enum counter count)
{
    const struct setting *setting = &config->tolerances[count];
    return !setting->is_off && spread_compare(digest_rank(gate->before.digest, rank)->value[count],
                                              digest_rank(gate->now.digest, rank)->value[count],
                                              setting->tolerance) > 0;
}

/* NULL if what is not covered of the site fails the gate. */
static const char *excuse_for(const Gate *gate, const Config *config, int rank,
                              const struct account *account, double *spare)
{
    const Digest *before = gate->before.digest, *now = gate->now.digest;
    const struct gate_site *site = account->site;
    struct amount left = account->left;
    enum counter count = left.usual > 0 || site->frequency.beyond_median == 0
                             ? COUNTER_STALLS
                             : COUNTER_OUTSIDE_STALLS;
    if (predates(before, site))
        return "the baseline predates it";
    if (left.total == 0 && frequency_is_unreached(&site->frequency, now->steps, before->steps))
        return "it begins after the baseline's last step";
    if (site->is_cause && !account->is_known)
        return NULL;
    if (!site->is_wait)
        return gate->has_job_changed ? "the job changed" : NULL;
    if (left.total == 0 || (!site->counts_stalls && account->partner &&
                            (site->stalls - account->partner->site->stalls) * now->steps < 1))
        return "it adds no stall";
    if (left.usual == 0 && left.total <= (site->frequency.outside.steps == 1 ? FEW_STALLS : 1) &&
        (*spare -= left.total) >= 0)
        return "so few in a whole run do not gate";
    gboolean is_tolerated =
        config->tolerances[count].is_set && !is_past_tolerance(gate, config, rank, count);
    return is_tolerated ? "the config tolerates it" : NULL;
}

/* Its new site is NULL if there is nothing to tell. */
static struct entry entry_for(const Gate *gate, const Config *config, int rank,
                              const struct account *account, double *spare)
{
    const struct gate_site *now = account->site;
    const struct gate_site *old = account->partner ? account->partner->site : NULL;
    gboolean is_covered = account->left.total == 0 && account->is_known;
    if (is_covered && old && old->memory && now->memory && old->memory != now->memory)
        return (struct entry){
            old, now, g_str_equal(now->memory, "pinned") ? OUTCOME_IMPROVED : OUTCOME_REGRESSED,
            .reason = text_intern("its source is now %s", now->memory)};
    if (is_covered) {
        old = old && account->partner->has_fallen ? old : account->remains_of;
        return (struct entry){old, old ? now : NULL, .outcome = OUTCOME_IMPROVED};
    }
    if (!now->is_cause &&
        (!now->is_wait || (account->left.total == 0 && now->finding && now->finding->is_unlisted)))
        return (struct entry){0};
    const char *excuse = excuse_for(gate, config, rank, account, spare);
    gboolean is_accepted = !old && now->finding && now->finding->accepted_by;
    return (struct entry){old, now,
                          is_accepted ? OUTCOME_ACCEPTED
                          : excuse    ? OUTCOME_SHOWN
                                      : OUTCOME_REGRESSED,
                          .reason = excuse};
}

/* Known uploads and syncs stall more if work is put between them. That may be the price of a fix.
 */
static void note_new_stalls(const Gate *gate, const Config *config, int rank, const GArray *fresh,
                            GArray *entries)
{
    const Digest *before = gate->before.digest;
    gboolean has_risen = !before->is_version_1 && !gate->has_job_changed &&
                         is_past_tolerance(gate, config, rank, COUNTER_STALLS);
    for (guint i = 0; i < entries->len; i++)
        has_risen &= !outcome_gates(g_array_index(entries, struct entry, i).outcome);
    for (guint i = 0; has_risen && i < fresh->len; i++) {
        const struct account *each = &g_array_index(fresh, struct account, i);
        const struct gate_site *old = each->partner ? each->partner->site : NULL;
        if (old && !each->site->counts_stalls && each->site->stalls >= old->stalls + 0.5)
            note(entries,
                 (struct entry){old, each->site, OUTCOME_REGRESSED,
                                .reason = "new work before it makes it stall"},
                 rank);
    }
}

static GArray *accounts_of(const Digest *digest, int rank)
{
    GArray *accounts = g_array_new(FALSE, FALSE, sizeof(struct account));
    for (guint i = 0; i < digest->sites->len; i++) {
        const struct gate_site *site = &g_array_index(digest->sites, struct gate_site, i);
        if (!site->ranks || text_ranges_hold(site->ranks, (guint)rank))
            g_array_append_vals(accounts, &(struct account){.site = site}, 1);
    }
    return accounts;
}

static void judge_rank(const Gate *gate, const Config *config, int rank, GArray *entries)
{
    g_autoptr(GArray) old = accounts_of(gate->before.digest, rank);
    g_autoptr(GArray) fresh = accounts_of(gate->now.digest, rank);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    ledger_settle(&(struct ledger){gate->before.digest, gate->now.digest, rank, old, fresh});
    double spare = 2 * FEW_STALLS;
    for (guint i = 0; i < fresh->len; i++) {
        struct entry entry =
            entry_for(gate, config, rank, &g_array_index(fresh, struct account, i), &spare);
        g_hash_table_add(told, (void *)entry.old);
        if (entry.now)
            note(entries, entry, rank);
    }
    for (guint i = 0; i < old->len; i++) {
        const struct account *each = &g_array_index(old, struct account, i);
        if (!each->partner && each->has_fallen && !g_hash_table_contains(told, each->site) &&
            (each->site->is_wait || each->site->is_cause))
            note(entries, (struct entry){each->site, .outcome = OUTCOME_IMPROVED}, rank);
    }
    note_new_stalls(gate, config, rank, fresh, entries);
}

struct allowance judge_sites(Gate *gate, const Config *config)
{
    struct allowance allowance = {0};
    const GArray *ranks = gate->now.digest->ranks;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    for (guint i = 0; i < ranks->len; i++)
        judge_rank(gate, config, g_array_index(ranks, struct figures, i).rank, entries);
    for (guint i = 0; i < entries->len; i++) {
        add_change(gate, &g_array_index(entries, struct entry, i), allowance.counts);
        g_array_unref(g_array_index(entries, struct entry, i).ranks);
    }
    return allowance;
}
