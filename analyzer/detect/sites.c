#include "detect/sites.h"

#include "base/sample.h"

enum {
    LEAST_SILENT_STEPS = 3
};

/* What a site did in one step. */
struct firing {
    guint step;
    guint64 count;
    guint64 burst;
    guint64 least_bytes, most_bytes;
    guint64 blocked_ns;
};

struct site {
    struct finding finding; /* first, so that it is the site's key */
    GArray *firings;
    guint32 phase;
    guint64 count_in_phase;
    gboolean is_start_up;
};

static void site_free(void *data)
{
    g_array_unref(((struct site *)data)->firings);
    g_free(data);
}

static struct firing *firing_at(const struct site *site, guint index)
{
    return &g_array_index(site->firings, struct firing, index);
}

static void add_event(struct site *site, const struct event *event)
{
    guint64 bytes = event->record.amount;
    if (site->firings->len == 0 || firing_at(site, site->firings->len - 1)->step != event->step)
        g_array_append_vals(site->firings, &(struct firing){event->step, .least_bytes = bytes}, 1);
    struct firing *firing = firing_at(site, site->firings->len - 1);
    site->count_in_phase = site->phase == event->phase ? site->count_in_phase + 1 : 1;
    site->phase = event->phase;
    firing->count++;
    firing->burst = MAX(firing->burst, site->count_in_phase);
    firing->least_bytes = MIN(firing->least_bytes, bytes);
    firing->most_bytes = MAX(firing->most_bytes, bytes);
    firing->blocked_ns += event->record.duration_ns;
}

static GPtrArray *collect_sites(const Timeline *timeline)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func(site_free);
    g_autoptr(GHashTable) index = g_hash_table_new(finding_site_hash, findings_same_site);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        for (const struct detector *const *detector = detectors; *detector; detector++) {
            struct finding key = {*detector, event->origin, .variant = (*detector)->select(event)};
            if (!key.variant || event->origin->is_exempt)
                continue;
            struct site *site = g_hash_table_lookup(index, &key);
            if (!site) {
                site = g_new0(struct site, 1);
                site->finding = key;
                site->finding.syncs_after_call =
                    event->blocks && (event->record.flags & EVENT_ASYNC);
                site->firings = g_array_new(FALSE, FALSE, sizeof(struct firing));
                g_ptr_array_add(sites, site);
                g_hash_table_add(index, site);
            }
            /* Show a stack from training, not from set-up or the epilogue. */
            if (event->step < timeline->steps->len)
                site->finding.origin = event->origin;
            add_event(site, event);
        }
    }
    return sites;
}

/* The last step of a site that starts with the run and then stops for good; else -1. "For good" is
 * a quarter of the run, and much longer than any pause that the site made before. */
static gint64 start_up_ends(const struct site *site, guint steps)
{
    guint last = firing_at(site, 0)->step;
    guint longest_pause = 1;
    if (last > LEAST_WARM_UP_STEPS || last >= steps)
        return -1;
    for (guint i = 1; i < site->firings->len && firing_at(site, i)->step < steps; i++) {
        longest_pause = MAX(longest_pause, firing_at(site, i)->step - last);
        last = firing_at(site, i)->step;
    }
    guint silence = steps - 1 - last;
    gboolean stopped =
        silence >= LEAST_SILENT_STEPS && silence >= steps / 4 && silence > 2 * longest_pause;
    return stopped ? (gint64)last : -1;
}

static guint find_warm_up(GPtrArray *sites, guint steps)
{
    guint warm_up = LEAST_WARM_UP_STEPS;
    for (guint i = 0; i < sites->len; i++) {
        struct site *site = sites->pdata[i];
        gint64 last = start_up_ends(site, steps);
        site->is_start_up = last >= 0;
        /* A longer-lived one is left out of the findings, but does not use up the run. */
        if (last >= warm_up && last < steps / 2)
            warm_up = (guint)last + 1;
    }
    return warm_up;
}

static struct finding summarise(const struct site *site, const struct steady *steady)
{
    struct finding finding = site->finding;
    struct sample counts = {0}, bursts = {0};
    finding.least_bytes = G_MAXUINT64;
    for (guint i = 0; i < site->firings->len; i++) {
        const struct firing *firing = firing_at(site, i);
        if (steady->count > 0 && !steady_holds(steady, firing->step))
            continue;
        sample_add(&counts, firing->count, 1);
        sample_add(&bursts, firing->burst, 1);
        finding.total += firing->count;
        finding.least_bytes = MIN(finding.least_bytes, firing->least_bytes);
        finding.most_bytes = MAX(finding.most_bytes, firing->most_bytes);
        finding.blocked_ns += (double)firing->blocked_ns / MAX(steady->count, 1);
    }
    finding.ranks = 1;
    finding.parameters = steady->timeline->parameters;
    finding.steady_steps = steady->count;
    finding.burst = sample_median(&bursts);
    finding.is_rare = TRUE;
    if (steady->count > 0) {
        finding.steps_fired = (guint)counts.size;
        /* Half is rounded down, or a site in every other step would flap with the run's length. */
        finding.is_rare = finding.steps_fired < steady->count / 2;
        sample_add(&counts, 0, MIN(steady->count - counts.size, counts.size));
        finding.per_step = finding.is_rare ? (double)finding.total / steady->count
                                           : (double)sample_median(&counts);
    }
    sample_clear(&counts);
    sample_clear(&bursts);
    return finding;
}

struct steady sites_detect(const Timeline *timeline, GArray *findings)
{
    g_autoptr(GPtrArray) sites = collect_sites(timeline);
    struct steady steady = steady_after(timeline, find_warm_up(sites, timeline->steps->len));
    for (guint i = 0; i < sites->len; i++) {
        const struct site *site = sites->pdata[i];
        struct finding finding = summarise(site, &steady);
        if (site->is_start_up || finding.total == 0)
            continue;
        finding.detector->judge(&finding);
        if (finding.is_rare)
            finding.severity = SEVERITY_NOTE;
        g_array_append_val(findings, finding);
    }
    return steady;
}
