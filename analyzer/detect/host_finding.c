#include "detect/host_finding.h"

#define NOTE_SHARE 0.01

/* A thread that pauses with work queued, and later still has to wait for the GPU, has lost nothing
 * as long as the pause is shorter than that work. */
static gboolean is_hidden_by_gpu(const struct rank *rank, const struct host_means *means,
                                 const struct host_site *site, const struct host_cost *cost)
{
    gboolean is_null_device = (rank->trace->process.flags & PROCESS_NULL_DEVICE) != 0;
    return !is_null_device && site->after_work_ns > site->total_ns / 2 &&
           means->part_ns[HOST_GPU] > cost->longest_ns;
}

static struct host_cost cost_of(const struct host_site *site, const struct host_means *means,
                                guint steps)
{
    struct host_cost cost = {.ns = (double)site->total_ns / steps,
                             .each_ns = (double)site->total_ns / (double)MAX(site->calls, 1)};
    cost.share = means->step_ns > 0 ? MIN(cost.ns / means->step_ns, 1) : 0;
    for (guint i = 0; i < series_length(&site->ns); i++)
        cost.longest_ns = MAX(cost.longest_ns, (double)series_point(&site->ns, i).value);
    return cost;
}

struct finding host_finding_new(const struct rule *rule, const struct rank *rank,
                                const struct host_means *means, const struct host_site *site)
{
    struct finding finding = finding_new(rule, site->longest->origin);
    guint steps = rank->steady.count;
    finding.host = cost_of(site, means, steps);
    finding.steady_steps = steps;
    finding.total = site->calls;
    finding.per_step = (double)site->calls / steps;
    finding.steps_fired = series_length(&site->ns);
    finding.first_step =
        (finding.steps_fired ? series_point(&site->ns, 0).step : site->longest->step) + 1;
    finding.is_rare = !steady_is_half(finding.steps_fired, steps);
    finding.is_timed = TRUE;
    if (finding.host.share < NOTE_SHARE || is_hidden_by_gpu(rank, means, site, &finding.host))
        finding.severity = SEVERITY_NOTE;
    return finding;
}

/* Or in each of those that one optimizer call ends, where two take turns, as a GAN's do. */
static gboolean is_in_each_step(const struct steady *steady, const Series *series)
{
    const struct stack *update =
        timeline_step(steady->timeline, series_point(series, 0).step)->update_site;
    guint steps = 0;
    for (guint i = 0; i < series_length(series); i++)
        steps +=
            timeline_step(steady->timeline, series_point(series, i).step)->update_site == update;
    return steps == GPOINTER_TO_UINT(g_hash_table_lookup(steady->count_by_update, update));
}

/* A loop that polls and sleeps makes its call in more or fewer steps by chance. So only a call that
 * is in every step is new waste, and a baseline also keeps one that comes near that. */
void host_finding_add(GArray *findings, struct finding finding, const struct rank *rank,
                      const struct host_site *site, gboolean is_costly)
{
    guint steps = series_length(&site->asked);
    finding.may_be_counted = steps > 1 && steps > rank->steady.count / 3;
    finding.is_timed = !finding.may_be_counted || !is_in_each_step(&rank->steady, &site->asked);
    if (is_costly || finding.may_be_counted)
        g_array_append_val(findings, finding);
}
