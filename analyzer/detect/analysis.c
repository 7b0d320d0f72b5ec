#include "detect/analysis.h"

#include <string.h>

#include "base/error.h"
#include "classify/classify.h"
#include "detect/sites.h"

/* Whether a process counts is known only at the end, so its notices wait in these. */
struct job {
    Analysis *analysis;
    const Names *names;
    guint readable;
    GPtrArray *without_ranks; /* shown if no process did any work */
    GPtrArray *with_ranks;    /* shown otherwise */
    GPtrArray *without_steps; /* shown if no rank has steps */
    guint ranks_without_steps;
};

const char *device_name(enum device device)
{
    static const char *const names[] = {"none", "gpu", "null"};
    return names[device];
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"pass", "fail", "inconclusive"};
    return names[verdict];
}

static gboolean is_gpu_work(const struct event *event)
{
    guint kind = event->record.kind;
    return !event_is_boundary(event) && !event_is_host_allocation(event) &&
           kind != EVENT_COLLECTIVE && kind != EVENT_DEVICE_QUERY && kind != EVENT_FAILED_CALL;
}

static gboolean any_event(const Timeline *timeline, gboolean (*test)(const struct event *))
{
    for (guint i = 0; i < timeline->events->len; i++)
        if (test(timeline_event(timeline, i)))
            return TRUE;
    return FALSE;
}

static void add_steps(struct job *job, const Trace *trace, const struct steady *steady)
{
    Analysis *analysis = job->analysis;
    const Timeline *timeline = steady->timeline;
    gboolean has_steps = timeline->steps->len > 0;
    notices_for_steps(has_steps ? analysis->notices : job->without_steps, trace, steady);
    job->ranks_without_steps += !has_steps;
    if (!has_steps || (analysis->steps > 0 && steady->count >= analysis->steady_steps))
        return;
    analysis->step_source = timeline->step_source;
    analysis->steps = timeline->steps->len;
    analysis->warm_up_steps = steady->warm_up;
    analysis->merged_steps = steady->merged;
    analysis->steady_steps = steady->count;
}

static void add_process(struct job *job, const Trace *trace)
{
    Analysis *analysis = job->analysis;
    g_autoptr(Timeline) timeline = timeline_new(trace, job->names, analysis->stacks);
    gboolean used_gpu = any_event(timeline, is_gpu_work);
    job->readable++;
    if (!used_gpu && !any_event(timeline, event_is_boundary)) {
        notices_for_rank(job->without_ranks, trace, timeline);
        notices_for_bystander(job->with_ranks, trace);
        return;
    }
    analysis->ranks++;
    /* One rank on the null device is enough to make the job's times meaningless. */
    if (used_gpu && analysis->device != DEVICE_NULL)
        analysis->device = trace->process.flags & PROCESS_NULL_DEVICE ? DEVICE_NULL : DEVICE_GPU;
    notices_for_rank(analysis->notices, trace, timeline);
    classify_timeline(analysis->classifier, timeline);
    struct rank rank = {trace,
                        timeline,
                        sites_detect(timeline, analysis->findings),
                        analysis->classifier,
                        analysis->stacks,
                        analysis->notices};
    for (const struct detector *const *detector = detectors; *detector; detector++)
        if ((*detector)->examine)
            (*detector)->examine(&rank, analysis->findings);
    counts_add_rank(&analysis->counts, &rank, rules_category_count(analysis->rules));
    hook_table_add_rank(&analysis->hooks, &rank);
    memory_peak_add_rank(&analysis->memory, &rank);
    counted_calls_add_rank(analysis->counted_calls, &rank);
    add_steps(job, trace, &rank.steady);
}

static gboolean has_notice(const Analysis *analysis, const char *kind)
{
    for (guint i = 0; i < analysis->notices->len; i++)
        if (strcmp(((const struct notice *)analysis->notices->pdata[i])->kind, kind) == 0)
            return TRUE;
    return FALSE;
}

static void settle_notices(struct job *job)
{
    Analysis *analysis = job->analysis;
    GPtrArray *notices = analysis->notices;
    GPtrArray **waiting = analysis->ranks ? &job->with_ranks : &job->without_ranks;
    g_ptr_array_extend_and_steal(notices, g_steal_pointer(waiting));
    if (analysis->steps == 0)
        g_ptr_array_extend_and_steal(notices, g_steal_pointer(&job->without_steps));
    else if (job->ranks_without_steps > 0)
        notices_add(notices, "no-steps", EFFECT_NONE,
                    "%u of the processes had no steps, so their findings are only notes.",
                    job->ranks_without_steps);
    gboolean nothing_ran = analysis->ranks == 0 || has_notice(analysis, "failed-calls");
    if (analysis->device == DEVICE_NONE && !has_notice(analysis, "no-cuda-calls"))
        notices_add(notices, "no-gpu-work", nothing_ran ? EFFECT_INCONCLUSIVE : EFFECT_NONE,
                    "No GPU work was recorded. On a machine with no GPU, run with --null-device.");
}

static int compare_findings(const void *left, const void *right, void *data)
{
    const struct finding *a = left;
    const struct finding *b = right;
    gboolean has_times = ((const Analysis *)data)->device == DEVICE_GPU;
    const double costs[][2] = {
        {a->severity, b->severity},
        {(has_times ? a->blocked_ns : 0) + a->work.host_ns,
         (has_times ? b->blocked_ns : 0) + b->work.host_ns},
        {a->per_step, b->per_step},
        {(double)a->total, (double)b->total},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(costs); i++)
        if (costs[i][0] != costs[i][1])
            return costs[i][0] > costs[i][1] ? -1 : 1;
    return 0; /* the sort is stable, which leaves these in the order that the job met them */
}

/* Keeps the worst rank's finding at each site. */
static void rank_findings(Analysis *analysis)
{
    g_autoptr(GArray) all = analysis->findings;
    g_autoptr(GHashTable) sites = g_hash_table_new(finding_site_hash, findings_same_site);
    g_array_sort_with_data(all, compare_findings, analysis);
    /* Sized once, so that the table's pointers into it stay valid. */
    analysis->findings = g_array_sized_new(FALSE, FALSE, sizeof(struct finding), all->len);
    for (guint i = 0; i < all->len; i++) {
        const struct finding *finding = &g_array_index(all, struct finding, i);
        struct finding *worst = g_hash_table_lookup(sites, finding);
        if (worst) {
            worst->ranks++;
            continue;
        }
        g_array_append_vals(analysis->findings, finding, 1);
        g_hash_table_add(
            sites, &g_array_index(analysis->findings, struct finding, analysis->findings->len - 1));
        analysis->severities[finding->severity]++;
    }
}

static void decide(Analysis *analysis)
{
    enum effect worst = EFFECT_NONE;
    for (guint i = 0; i < analysis->notices->len; i++)
        worst = MAX(worst, ((const struct notice *)analysis->notices->pdata[i])->effect);
    analysis->is_complete = worst != EFFECT_INCOMPLETE;
    analysis->verdict = analysis->severities[SEVERITY_ERROR] > 0 ? VERDICT_FAIL
                        : worst != EFFECT_NONE                   ? VERDICT_INCONCLUSIVE
                                                                 : VERDICT_PASS;
}

static void add_names(Analysis *analysis, const Names *names)
{
    g_autoptr(GError) error = NULL;
    if (!names_save(names, &error))
        notices_add(analysis->notices, "names-not-saved", EFFECT_NONE,
                    "Names could not be saved beside the traces, so later reports need the job's "
                    "libraries: %s",
                    error->message);
    const GPtrArray *problems = names_problems(names);
    for (guint i = 0; i < problems->len; i++)
        notices_add(analysis->notices, "missing-names", EFFECT_INCOMPLETE,
                    "%s, and its names are not in " NAMES_FILE ". Make the first report where the "
                    "job ran.",
                    (const char *)problems->pdata[i]);
}

static gboolean add_traces(Analysis *analysis, const char *directory, const GPtrArray *paths,
                           GError **error)
{
    g_autoptr(Names) names = names_resolve(directory, paths);
    g_autoptr(GError) first_error = NULL;
    struct job job = {analysis, names, 0, notices_new(), notices_new(), notices_new(), 0};
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(Trace) trace = trace_load(paths->pdata[i], &cause);
        if (trace) {
            add_process(&job, trace);
            continue;
        }
        notices_add(analysis->notices, "unreadable-trace", EFFECT_INCOMPLETE, "%s. It is left out.",
                    cause->message);
        if (!first_error)
            first_error = g_steal_pointer(&cause);
    }
    add_names(analysis, names);
    settle_notices(&job);
    counted_calls_add_notices(analysis->counted_calls, analysis->notices);
    g_clear_pointer(&job.without_ranks, g_ptr_array_unref);
    g_clear_pointer(&job.with_ranks, g_ptr_array_unref);
    g_clear_pointer(&job.without_steps, g_ptr_array_unref);
    if (first_error && job.readable == 0)
        return fail(error, "no trace in %s can be read: %s", directory, first_error->message);
    return TRUE;
}

Analysis *analyse(const char *directory, const char *const *rule_paths, GError **error)
{
    g_autoptr(Rules) rules = rules_load(rule_paths, error);
    g_autoptr(GPtrArray) paths = rules ? trace_list(directory, error) : NULL;
    if (!paths)
        return NULL;
    if (paths->len == 0) {
        fail(
            error,
            "no trace files in %s. A process writes one once it calls the shared CUDA runtime or a "
            "PyTorch optimizer; check that LD_PRELOAD reached it",
            directory);
        return NULL;
    }
    g_autoptr(Analysis) analysis = g_new0(Analysis, 1);
    analysis->rules = g_steal_pointer(&rules);
    analysis->stacks = stack_table_new();
    analysis->classifier = classifier_new(analysis->rules);
    analysis->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    analysis->notices = notices_new();
    analysis->hooks = hook_table_new();
    analysis->counted_calls = counted_calls_new();
    if (!add_traces(analysis, directory, paths, error))
        return NULL;
    rank_findings(analysis);
    decide(analysis);
    return g_steal_pointer(&analysis);
}

void analysis_free(Analysis *analysis)
{
    g_array_unref(analysis->findings);
    g_ptr_array_unref(analysis->notices);
    hook_table_clear(&analysis->hooks);
    memory_peak_clear(&analysis->memory);
    g_array_unref(analysis->counted_calls);
    classifier_free(analysis->classifier);
    stack_table_free(analysis->stacks);
    rules_free(analysis->rules);
    g_free(analysis);
}
