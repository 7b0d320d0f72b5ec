#include "rules/input/reasons.h"

#include "base/text.h"

enum {
    USUAL_WORKERS = 4,
    MOST_WORKERS = 64,
    /* Workers that are too few hold up one batch in each of their rounds. */
    ROUNDS_OF_A_RARE_WAIT = 3,
};
#define LEAST_CULPRIT_SHARE 0.25

static void explain(struct finding *finding, const char *subject, const char *message,
                    const char *fix)
{
    finding->subject = g_intern_static_string(subject);
    finding->message = message;
    finding->fix = fix;
}

static gboolean is_named(const struct feed *feed, const struct culprit *culprit)
{
    return culprit->line &&
           (double)culprit->ns >= LEAST_CULPRIT_SHARE * (double)(feed->loader_ns + feed->other_ns);
}

/* A sentence that starts with a space, or "". */
static const char *where_time_goes(const struct feed *feed)
{
    static const char *const doings[SPAN_CAUSE_COUNT] = {
        [SPAN_SLEEP] = ", which sleeps",
        [SPAN_FILE] = ", which waits for a file",
        [SPAN_SOCKET] = ", which waits for a socket or a pipe",
        [SPAN_LOCK] = ", which waits for a queue or a lock",
        [SPAN_CHILD] = ", which waits for another process",
    };
    struct culprit culprit = feed_culprit(feed);
    if (!is_named(feed, &culprit))
        return "";
    const struct frame *frame = culprit.line->frame;
    const char *doing = doings[culprit.span->record.cause];
    gboolean is_most = 2 * culprit.ns > feed->loader_ns + feed->other_ns;
    return text_intern(" %s of the time goes to %s (%s:%u)%s.", is_most ? "Most" : "Much",
                       frame->function, frame->file, frame->line, doing ? doing : "");
}

/* Enough to make a batch in the rest of the step. Only a GPU shows how long that is. */
static guint workers_needed(const struct finding *finding, guint workers, gboolean has_gpu)
{
    if (!has_gpu)
        return MAX(USUAL_WORKERS, 2 * workers);
    double needed = MAX(workers, 1) / MAX(1 - finding->host.share, 1.0 / MOST_WORKERS);
    return MAX((guint)MIN(needed, MOST_WORKERS) + 1, workers + 1);
}

/* A sentence that starts with a space, or "". */
static const char *cpu_limit(guint workers, guint cpus)
{
    if (cpus == 0)
        return " Each busy worker needs a CPU of its own.";
    if (workers <= cpus)
        return "";
    return text_intern(" This process may use only %u CPU%s, so more workers than that help only "
                       "if they wait, as for a disk or a network.",
                       cpus, text_plural(cpus));
}

static gboolean is_pinning(const struct feed *feed)
{
    struct culprit culprit = feed_culprit(feed);
    return is_named(feed, &culprit) &&
           g_str_has_suffix(culprit.line->frame->file, "data/_utils/pin_memory.py");
}

/* Each worker runs all of an IterableDataset. Only a stack inside the loader tells the kind. */
static const char *splitting(const struct feed *feed)
{
    for (const struct stack *at = feed_culprit(feed).line; at; at = at->caller)
        if (g_str_has_prefix(at->frame->function, "_MapDatasetFetcher."))
            return "";
    return " An IterableDataset must first split its data by get_worker_info(), or each worker "
           "repeats all of it.";
}

void explain_no_workers(struct finding *finding, const struct feed *feed, gboolean has_gpu)
{
    guint workers = workers_needed(finding, 0, has_gpu);
    explain(finding, "no-workers",
            text_intern("The DataLoader has no workers, so the loop makes each batch itself.%s",
                        where_time_goes(feed)),
            text_intern("give the DataLoader num_workers=%u and persistent_workers=True.%s%s%s",
                        workers, splitting(feed),
                        is_pinning(feed) ? " With workers, another thread pins." : "",
                        cpu_limit(workers, feed->longest_batch->loader->record.cpus)));
}

static const char *workers_text(guint workers)
{
    return workers ? text_intern("%u worker%s", workers, text_plural(workers)) : "workers";
}

void explain_few_workers(struct finding *finding, const struct feed *feed, gboolean has_gpu)
{
    const struct trace_loader *loader = feed->longest_batch->loader;
    guint workers = loader->record.workers, needed = workers_needed(finding, workers, has_gpu);
    const char *dataset = loader->dataset[0] ? loader->dataset : "the dataset";
    guint64 round = workers ? workers : USUAL_WORKERS;
    if (has_gpu && feed->batch_ns.size > ROUNDS_OF_A_RARE_WAIT * round * feed->stalls) {
        explain(finding, "late-batches",
                text_intern("Most batches of the DataLoader's %s come in time, but some are late.",
                            workers_text(workers)),
                text_intern("raise prefetch_factor, or speed up the slowest items of %s. An "
                            "epoch's first batch is never prefetched, so longer epochs help too.",
                            dataset));
        return;
    }
    explain(finding, "too-few-workers",
            text_intern("The DataLoader's %s cannot make batches as fast as the loop uses them.%s",
                        workers_text(workers),
                        has_gpu ? "" : " On a GPU, the step's own work may hide some of the wait."),
            text_intern("raise num_workers%s, or do less for each item in %s and in collate_fn.%s",
                        workers ? text_intern(" to %u", needed) : "", dataset,
                        cpu_limit(needed, loader->record.cpus)));
}

void explain_receiving(struct finding *finding)
{
    explain(finding, "slow-handover",
            "The DataLoader's workers are in time, but the loop itself unpickles each batch.",
            "pass pin_memory=True, so that another thread receives the batches, and let "
            "collate_fn return a few large tensors.");
}

void explain_iterator(struct finding *finding, const struct feed *feed)
{
    struct culprit culprit = feed_culprit(feed);
    gboolean has_producer = culprit.line && culprit.span->record.cause == SPAN_LOCK;
    explain(
        finding, "slow-iterator",
        text_intern("The loop waits here for an iterator's next item.%s", where_time_goes(feed)),
        has_producer ? "speed up what fills the queue, or run more than one producer."
                     : "make the items ahead of time on another thread, or in the dataset of "
                       "a DataLoader that has workers.");
}

void explain_restarts(struct finding *finding, const struct feed *feed)
{
    const struct worker_starts *starts = &feed->starts;
    const char *workers = workers_text(starts->first->loader->record.workers);
    const char *message =
        starts->restarted
            ? text_intern("The DataLoader starts its %s again in each epoch: %u times in this run.",
                          workers, starts->count)
            : text_intern("A new DataLoader starts %s here again and again: %u times in this run.",
                          workers, starts->count);
    const char *fix = starts->restarted
                          ? "pass persistent_workers=True. Workers then keep their copy of the "
                            "dataset, and do not see later changes to it."
                          : "make the DataLoader once, with persistent_workers=True, and use it "
                            "in every epoch.";
    if (finding->subject) {
        message = text_intern("%s %s", message, finding->message);
        fix = text_intern("%s Also %s", fix, finding->fix);
    }
    explain(finding, "workers-restart", message, fix);
}
