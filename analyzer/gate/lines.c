#include "gate/lines.h"

enum {
    LEAST_FIRINGS = 2 /* for a note to gate, or for its absence to mean anything */
};

/* The lines of one run that no line of the other accounts for. */
struct rest {
    const struct gate_site *first;
    guint count;
    double least_rate, most_rate;
};

/* One firing more or less may be only where the run began and ended. */
static double least_share(const struct gate_site *site, guint steps)
{
    return site->steps_fired >= steps ? 1 : MAX(site->steps_fired - 1.0, 0) / steps;
}

static double most_share(const struct gate_site *site, guint steps)
{
    return MIN((site->steps_fired + 1.0) / steps, 1);
}

double lines_rate(struct lines lines)
{
    double rate = 0;
    for (guint i = 0; i < lines.count; i++)
        rate += lines.sites[i].count.usual * lines.sites[i].steps_fired / MAX(lines.steps, 1);
    return rate;
}

static int compare_counts(const struct gate_site *before, const struct gate_site *now)
{
    return spread_compare(before->count, now->count, (struct tolerance){0});
}

static int compare_shares(const struct gate_site *before, guint before_steps,
                          const struct gate_site *now, guint steps)
{
    return (least_share(now, steps) > most_share(before, before_steps)) -
           (least_share(before, before_steps) > most_share(now, steps));
}

/* Both lists have the most frequent first, so the first that fits is the right one. */
static gboolean cancel(struct lines before, gboolean *is_taken, const struct gate_site *site,
                       guint steps)
{
    for (guint i = 0; i < before.count; i++) {
        const struct gate_site *each = &before.sites[i];
        if (!is_taken[i] && compare_counts(each, site) == 0 &&
            compare_shares(each, before.steps, site, steps) == 0)
            return is_taken[i] = TRUE;
    }
    return FALSE;
}

static void add_to_rest(struct rest *rest, const struct gate_site *site, guint steps)
{
    rest->first = rest->count++ ? rest->first : site;
    rest->least_rate += site->count.least * least_share(site, steps);
    rest->most_rate += site->count.most * most_share(site, steps);
}

static int compare_rests(struct rest before, guint before_steps, struct rest now, guint steps)
{
    if (before.count == 0 || now.count == 0)
        return (now.count > 0) - (before.count > 0);
    int by_count = compare_counts(before.first, now.first);
    int by_share = compare_shares(before.first, before_steps, now.first, steps);
    if (before.count == 1 && now.count == 1 && by_count * by_share >= 0)
        return by_count ? by_count : by_share;
    /* A line was split or joined, or reads ten values every tenth step in place of one in each. */
    return (now.least_rate > before.most_rate) - (before.least_rate > now.most_rate);
}

static gboolean can_fail(const struct gate_site *site)
{
    return site->severity > SEVERITY_NOTE || (site->steps_fired >= LEAST_FIRINGS &&
                                              !(site->finding && site->finding->stops_after_step));
}

struct difference lines_compare(struct lines before, struct lines now, guint last_step)
{
    g_autofree gboolean *is_taken = g_new0(gboolean, before.count + 1);
    struct difference unsure = {0};
    struct rest added = {0}, gone = {0};
    for (guint i = 0; i < now.count; i++) {
        const struct gate_site *site = &now.sites[i];
        if (cancel(before, is_taken, site, now.steps) || !can_fail(site))
            continue;
        if (site->finding && site->is_rare && site->finding->first_step > last_step)
            unsure = (struct difference){0, site, "first fires after the baseline's last step"};
        else
            add_to_rest(&added, site, now.steps);
    }
    for (guint i = 0; i < before.count; i++) {
        const struct gate_site *site = &before.sites[i];
        if (is_taken[i])
            continue;
        if (added.count > 0 || least_share(site, before.steps) * now.steps >= LEAST_FIRINGS)
            add_to_rest(&gone, site, before.steps);
        else if (can_fail(site) && now.steps < before.steps && !unsure.site)
            unsure = (struct difference){0, site, "is too rare for a run this short"};
    }
    int direction = compare_rests(gone, before.steps, added, now.steps);
    const struct gate_site *site = added.first ? added.first : now.count ? now.sites : gone.first;
    return direction ? (struct difference){direction, site, NULL} : unsure;
}
