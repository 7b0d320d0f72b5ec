#include "rules/input/reasons.h"
#include "rules/rules.h"

enum {
    /* Without a GPU a step is so short that a busy machine may delay a worker by all of it. */
    SHORTEST_WAIT_WITHOUT_GPU_NS = 15 * 1000 * 1000,
    /* A mean wait that the GPU's part of a step is unlikely to hide. */
    LONG_WAIT_WITHOUT_GPU_NS = 100 * 1000 * 1000,
    /* A start costs a second at most, which is lost among more steps than this. */
    LONGEST_SHORT_EPOCH = 1000,
};
#define LEAST_SHARE 0.01
#define LEAST_SHARE_WITH_WORKERS 0.05

/* One line that asks, in the steady steps. */
struct line {
    const struct rank *rank;
    const struct host_site *site;
    struct feed *feed;
    double step_ns;
    gboolean has_gpu;
};

static gboolean ran_on_gpu(const struct rank *rank)
{
    if (rank->trace->process.flags & PROCESS_NULL_DEVICE)
        return FALSE;
    for (guint i = 0; i < rank->timeline->events->len; i++)
        if (timeline_event(rank->timeline, i)->record.kind == EVENT_LAUNCH)
            return TRUE;
    return FALSE;
}

static double mean_wait_ns(const struct line *line)
{
    double total_ns = 0;
    for (guint i = 0; i < series_length(&line->feed->wait_ns); i++)
        total_ns += (double)series_point(&line->feed->wait_ns, i).value;
    return total_ns / line->rank->steady.count;
}

/* For workers, or a thread that fills a queue. They deliver in bursts, so on a GPU the mean tells.
 * Without one, the step lacks the time that they would work in, and even enough of them are late
 * now and then. There the wait must be long, or come in as many steps as that of two workers. */
static gboolean producers_lag(const struct line *line)
{
    const Series *waits = &line->feed->wait_ns;
    double mean_ns = mean_wait_ns(line);
    if (line->feed->stalls < LEAST_REPEATS || mean_ns < LEAST_SHARE_WITH_WORKERS * line->step_ns)
        return FALSE;
    if (line->has_gpu || mean_ns >= LONG_WAIT_WITHOUT_GPU_NS)
        return TRUE;
    guint waiting = 0;
    for (guint i = 0; i < series_length(waits); i++)
        waiting += (double)series_point(waits, i).value >=
                   MAX(mean_ns / 2, (double)SHORTEST_WAIT_WITHOUT_GPU_NS);
    return 5 * waiting >= 2 * line->rank->steady.count;
}

/* What a busy machine does not explain, although most batches are quick. */
static gboolean stalls_now_and_then(const struct line *line)
{
    return line->feed->sleeps || line->feed->long_stalls > 1 ||
           host_site_period(line->site, &line->rank->steady) > 1;
}

static gboolean own_batches_are_slow(const struct line *line)
{
    return (line->feed->stalls >= LEAST_REPEATS &&
            sample_median(&line->feed->batch_ns) >= SHORTEST_STALL_NS) ||
           stalls_now_and_then(line);
}

static gboolean iterator_is_slow(const struct line *line)
{
    struct culprit culprit = feed_culprit(line->feed);
    if (culprit.line && culprit.span->record.cause == SPAN_LOCK)
        return producers_lag(line);
    return host_site_period(line->site, &line->rank->steady) > 0 || stalls_now_and_then(line);
}

/* Gives the finding a subject if the clock shows a reason. */
static void find_timed_reason(const struct line *line, struct finding *finding)
{
    const struct feed *feed = line->feed;
    if (finding->host.share < LEAST_SHARE)
        return;
    if (2 * feed->other_ns > line->site->total_ns) {
        if (iterator_is_slow(line))
            explain_iterator(finding, feed);
    } else if (!feed->longest_batch) {
        return; /* the line only resumes or stops workers */
    } else if (!(feed->longest_batch->loader->record.flags & LOADER_HAS_WORKERS)) {
        if (own_batches_are_slow(line))
            explain_no_workers(finding, feed, line->has_gpu);
    } else if (producers_lag(line)) {
        /* Without a GPU, a handover that is slow cannot be told from a machine that is busy. */
        if (2 * feed->receiving_ns <= feed->loader_ns)
            explain_few_workers(finding, feed, line->has_gpu);
        else if (line->has_gpu)
            explain_receiving(finding);
    }
}

/* One line may start the workers of a few loaders, once each. */
static gboolean starts_again(const struct worker_starts *starts)
{
    return starts->restarted || starts->steps >= 3;
}

static gboolean has_short_epochs(const struct worker_starts *starts)
{
    return starts->last_step - starts->first->step <=
           (guint64)LONGEST_SHORT_EPOCH * (starts->steps - 1);
}

static const struct origin *origin_at_asker(const struct rank *rank, const struct host_span *span)
{
    static const struct renaming as_data = {CATEGORY_DATA, .reason = "it makes the loop's input"};
    const struct origin *origin =
        span->asker ? classifier_origin_at(rank->classifier, span->stack, span->asker)
                    : span->origin;
    return origin->category == CATEGORY_UNKNOWN
               ? classifier_renamed(rank->classifier, origin, &as_data)
               : origin;
}

/* The clock gives it only its cost. Its place and its counts are the same in every run. */
static void count_starts(const struct rank *rank, const struct feed *feed, struct finding *finding)
{
    const struct worker_starts *starts = &feed->starts;
    explain_restarts(finding, feed);
    finding->origin = origin_at_asker(rank, starts->first);
    finding->total = starts->count;
    finding->steps_fired = starts->steps;
    finding->per_step = (double)starts->count / MAX(rank->timeline->steps->len, 1);
    finding->is_rare = !steady_is_half(starts->steps, rank->timeline->steps->len);
    finding->first_step = (starts->restarted ? starts->second_step : starts->third_step) + 1;
}

/* Workers that would start again in a longer run go into the baseline too, unlisted. So the same
 * code passes the gate whatever the number and the length of its epochs. */
static void add_latent_restart(const struct rank *rank, const struct feed *feed, GArray *findings)
{
    struct finding finding = finding_new(&input_stall, NULL);
    count_starts(rank, feed, &finding);
    finding.is_per_line = finding.is_unlisted = TRUE;
    finding.severity = SEVERITY_NOTE;
    g_array_append_val(findings, finding);
}

static void examine_line(const struct line *line, const struct host_means *means, GArray *findings)
{
    const struct rank *rank = line->rank;
    const struct worker_starts *starts = &line->feed->starts;
    struct finding finding = finding_new(&input_stall, NULL);
    if (line->site) {
        struct culprit culprit = feed_culprit(line->feed);
        finding = host_finding_new(&input_stall, rank, means, line->site);
        finding.origin = origin_at_asker(rank, culprit.line ? culprit.span : line->site->longest);
        find_timed_reason(line, &finding);
    }
    gboolean is_counted = starts_again(starts) && has_short_epochs(starts);
    if (is_counted || (starts_again(starts) && finding.host.share >= LEAST_SHARE))
        count_starts(rank, line->feed, &finding);
    finding.is_per_line = TRUE;
    finding.is_timed = !is_counted;
    finding.severity = is_counted ? SEVERITY_WARNING : finding.severity;
    if (finding.subject)
        g_array_append_val(findings, finding);
    if (!is_counted && (starts->has_transient_workers || starts->steps > 1))
        add_latent_restart(rank, line->feed, findings);
}

static void examine(const struct rank *rank, GArray *findings)
{
    const struct host_time *host = &rank->timeline->host;
    struct host_means means = host_means_of(&rank->steady);
    g_autoptr(GHashTable) feeds = feeds_of(rank);
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, feed_key);
    g_autoptr(GHashTable) site_by_key = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < sites->len; i++) {
        struct host_site *site = sites->pdata[i];
        g_hash_table_insert(site_by_key, (void *)feed_key(site->longest), site);
    }
    gboolean has_gpu = g_hash_table_size(feeds) > 0 && ran_on_gpu(rank);
    for (guint i = 0; i < host->spans->len && g_hash_table_size(feeds) > 0; i++) {
        const void *key = feed_key(host_span_at(host, i));
        struct line line = {rank, g_hash_table_lookup(site_by_key, key),
                            g_hash_table_lookup(feeds, key), means.step_ns, has_gpu};
        if (line.feed)
            examine_line(&line, &means, findings);
        g_hash_table_remove(feeds, key);
    }
}

// clang-format off
static const char change[] =
    " import time\n"
    " def read(row):\n"
    "     time.sleep(0.02)  # as a slow disk would\n"
    "     return row\n"
    "-for x in (read(row) for row in batches):\n"
    "+for x in [read(row) for row in batches]:\n"
    "     step(x)\n";

static const char details[] =
    "It names each line that asks a DataLoader or any other iterator for the loop's input, and\n"
    "waits. Where the training thread does the work, it also names the function that takes the\n"
    "time. The `subject` says why:\n"
    "\n"
    "- `no-workers`: the usual batch takes the DataLoader 3 ms or more.\n"
    "- `slow-iterator`: another iterator takes 3 ms or more in most steps. Both also fire if rarer\n"
    "  stalls sleep, come on a schedule, or take 100 ms.\n"
    "- `too-few-workers`: on a GPU, the loop waits for them for 5% of the mean step. Without a\n"
    "  GPU, the step lacks the time that the workers would use. There two steps in five must wait\n"
    "  15 ms or more, or the mean wait must be 100 ms.\n"
    "- `late-batches` and `slow-handover`: the same on a GPU, where only some batches are late, or\n"
    "  where the time goes to unpickling them.\n"
    "- `workers-restart`: a DataLoader starts its workers a second time, or new ones do so in\n"
    "  three steps.\n"
    "\n"
    "Only `workers-restart` gates, if an epoch has at most 1,000 steps. A baseline holds every\n"
    "line that starts workers which end with the epoch, so a run with more epochs passes. The\n"
    "others are [timed](host-time.md#what-gates), and are notes if the GPU has a backlog that\n"
    "hides the wait.\n"
    "\n"
    "A profile shows only a DataLoader's waits, and not its workers' number or starts.\n";
// clang-format on

const struct rule input_stall = {
    .name = "input-stall",
    .title = "Wait for input",
    .severity = SEVERITY_WARNING,
    .message = "The loop waits for its next batch, and queues no GPU work meanwhile.",
    .fix = "Make batches ahead of time, in workers that last for the whole run.",
    .example = {change, "warning  input-stall  DATA  20 ms per step (90% of host time)"},
    .details = details,
    .needs = HAS_INPUT_TIME,
    .examine = examine,
    .count_varies = TRUE,
};
