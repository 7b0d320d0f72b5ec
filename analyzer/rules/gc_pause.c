#include "base/text.h"
#include "detect/host_finding.h"
#include "rules/rules.h"

/* Importing and building a model leave a full collection or two due in any job. */
enum {
    LEAST_COLLECTIONS = 3
};
#define LEAST_SHARE 0.01
/* A call every so many steps is the usual cure, so it must cost more to be named. */
#define LEAST_CALLED_SHARE 0.1

static const void *called_at(const struct host_span *span)
{
    gboolean is_called =
        span->record.cause == SPAN_COLLECTION && span->record.flags & SPAN_ASKED_FOR;
    return is_called && !span->origin->is_exempt ? span->origin->location : NULL;
}

static void examine_calls(const struct rank *rank, GArray *findings)
{
    struct host_means means = host_means_of(&rank->steady);
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, called_at);
    for (guint i = 0; i < sites->len; i++) {
        const struct host_site *site = sites->pdata[i];
        struct finding finding = host_finding_new(&gc_pause, rank, &means, site);
        finding.message = "gc.collect() stops the loop while it walks every object in the process.";
        finding.fix = "remove the call, or make it every few hundred steps. gc.freeze() before the "
                      "loop makes each one shorter.";
        finding.is_timed = finding.is_rare;
        if (!finding.is_timed ||
            (site->calls >= LEAST_COLLECTIONS && finding.host.share >= LEAST_CALLED_SHARE))
            g_array_append_val(findings, finding);
    }
}

/* In each step, the ranks all wait for the one that pauses longest. */
struct job_pauses {
    GArray *longest_ns; /* guint64, by step */
    GArray *findings;   /* of each rank that pauses */
    guint64 collections, worst_rank_ns;
    guint steady_steps;
    double step_ns;
};

static void *start(void)
{
    struct job_pauses pauses = {.longest_ns = g_array_new(FALSE, TRUE, sizeof(guint64)),
                                .findings = g_array_new(FALSE, FALSE, sizeof(struct finding))};
    return g_memdup2(&pauses, sizeof pauses);
}

static const void *if_automatic(const struct host_span *span)
{
    return span->record.cause == SPAN_COLLECTION && !(span->record.flags & SPAN_ASKED_FOR)
               ? &gc_pause
               : NULL;
}

static void add_rank(void *state, const struct rank *rank)
{
    struct job_pauses *job = state;
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, if_automatic);
    if (sites->len == 0)
        return;
    const struct host_site *site = sites->pdata[0];
    struct host_means means = host_means_of(&rank->steady);
    struct finding finding = host_finding_new(&gc_pause, rank, &means, site);
    finding.rank = rank->process->rank;
    finding.subject = g_intern_static_string("automatic-collections");
    g_array_append_val(job->findings, finding);

    g_array_set_size(job->longest_ns, MAX(job->longest_ns->len, rank->timeline->steps->len));
    for (guint i = 0; i < series_length(&site->ns); i++) {
        struct point point = series_point(&site->ns, i);
        guint64 *longest_ns = &g_array_index(job->longest_ns, guint64, point.step);
        *longest_ns = MAX(*longest_ns, point.value);
    }
    job->collections = MAX(job->collections, finding.steps_fired);
    job->worst_rank_ns = MAX(job->worst_rank_ns, site->total_ns);
    job->steady_steps = MAX(job->steady_steps, rank->steady.count);
    job->step_ns = MAX(job->step_ns, means.step_ns);
}

static const char *describe(const struct job_pauses *job, double all_ns, gboolean are_apart)
{
    if (job->findings->len < 2)
        return gc_pause.message;
    if (!are_apart)
        return text_intern("%s The ranks pause in the same steps.", gc_pause.message);
    return text_intern("%s The ranks pause in different steps, and each pause holds up all of "
                       "them: %.1f ms per step in all.",
                       gc_pause.message, all_ns / job->steady_steps / 1e6);
}

static void finish(void *state, GArray *findings)
{
    struct job_pauses *job = state;
    double all_ns = 0;
    for (guint i = 0; i < job->longest_ns->len; i++)
        all_ns += (double)g_array_index(job->longest_ns, guint64, i);
    gboolean are_apart = all_ns > 1.25 * (double)job->worst_rank_ns;
    if (job->collections >= LEAST_COLLECTIONS &&
        all_ns >= LEAST_SHARE * job->step_ns * job->steady_steps) {
        for (guint i = 0; i < job->findings->len; i++) {
            struct finding *finding = &g_array_index(job->findings, struct finding, i);
            finding->message = describe(job, all_ns, are_apart);
            finding->severity = are_apart ? SEVERITY_WARNING : finding->severity;
        }
        g_array_append_vals(findings, job->findings->data, job->findings->len);
    }
    g_array_unref(job->longest_ns);
    g_array_unref(job->findings);
    g_free(job);
}

// clang-format off
static const char details[] =
    "A full collection walks every object in the process, which takes 50 ms or more once\n"
    "PyTorch is imported.\n"
    "\n"
    "A `gc.collect()` in half of the steps is a cause that gates. A rarer one is reported if it\n"
    "takes a tenth of the time. Automatic collections are [timed](host-time.md#what-gates), and are one\n"
    "finding, at the line that set off the longest. They are reported if they come in 3 steady\n"
    "steps and take 1% of the time. With several ranks, that counts each step's longest pause.\n";
// clang-format on

const struct rule gc_pause = {
    .name = "gc-pause",
    .title = "Garbage collection in the loop",
    .severity = SEVERITY_WARNING,
    .message = "Python's collector keeps stopping the loop for full collections.",
    .fix = "Call gc.disable() before the loop, and gc.collect() every few hundred steps, in the "
           "same step on every rank.",
    .details = details,
    .needs = HAS_HOST_TIME,
    .examine = examine_calls,
    .across_ranks = {start, add_rank, finish},
    .count_varies = TRUE,
};
