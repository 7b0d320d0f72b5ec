#include "rules/input/feeds.h"

#include "base/containers.h"

#define DATA_FOLDER "torch/utils/data/"

static const struct frame *asking_line(const struct host_span *span)
{
    return span->asker ? span->asker->frame : span->origin->location;
}

const void *feed_key(const struct host_span *span)
{
    return span->part == HOST_INPUT && !span->is_detail ? asking_line(span) : NULL;
}

static void feed_free(void *data)
{
    struct feed *feed = data;
    sample_clear(&feed->batch_ns);
    series_clear(&feed->wait_ns);
    g_clear_pointer(&feed->culprits, g_hash_table_unref);
    g_free(feed);
}

static void add_start(struct worker_starts *starts, const struct host_span *span, guint all_steps)
{
    guint32 flags = span->loader->record.flags;
    gboolean is_new_step = !starts->first || span->step != starts->last_step;
    starts->restarted |=
        starts->first && is_new_step && flags & LOADER_RESTARTED && span->step < all_steps;
    starts->has_transient_workers |= !(flags & LOADER_PERSISTENT);
    starts->first = starts->first ? starts->first : span;
    starts->count++;
    starts->last_step = span->step;
    starts->steps += is_new_step;
    if (starts->steps == 2)
        starts->second_step = span->step;
    if (starts->steps == 3)
        starts->third_step = span->step;
}

/* The innermost line of the user's own code. Failing that, the outermost in the library that the
 * DataLoader calls; or in the part of it that collates, samples or pins. */
static const struct stack *culprit_line(const struct host_span *span)
{
    const struct stack *found = NULL, *outermost = NULL;
    gboolean is_past_loader = FALSE;
    for (const struct stack *at = span->stack; at && at != span->asker; at = at->caller) {
        const struct frame *frame = at->frame;
        if (frame->kind != FRAME_PYTHON)
            continue;
        if (!frame->is_installed)
            return span->is_detail && is_past_loader ? found : at;
        is_past_loader |= g_str_equal(frame->file, DATA_FOLDER "dataloader.py") ||
                          g_str_equal(frame->file, DATA_FOLDER "_utils/fetch.py");
        found = is_past_loader ? found : at;
        outermost = at;
    }
    return span->is_detail ? found : outermost;
}

static void add_to_culprit(struct feed *feed, const struct host_span *span)
{
    const struct stack *line = culprit_line(span);
    if (!line)
        return;
    if (!feed->culprits)
        feed->culprits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct culprit *culprit = table_get_or_add(feed->culprits, line->frame, sizeof *culprit);
    culprit->line = line;
    culprit->span = span;
    culprit->ns += host_span_own_ns(span);
}

/* A batch is unpickled in the queue's get(), which may ask its worker for shared memory. */
static gboolean is_receiving(const struct host_span *span)
{
    for (const struct stack *at = span->stack; at; at = at->caller) {
        if (at->frame->kind != FRAME_PYTHON)
            continue;
        if (g_str_has_suffix(at->frame->path, "/multiprocessing/reductions.py"))
            return TRUE;
        if (g_str_has_suffix(at->frame->path, "/multiprocessing/queues.py"))
            return span->record.cause == SPAN_SAMPLE;
    }
    return FALSE;
}

static void add_wait(struct feed *feed, const struct host_span *span)
{
    guint64 ns = host_span_own_ns(span);
    series_add(&feed->wait_ns, span->step, ns);
    feed->stalls += ns >= SHORTEST_STALL_NS;
    feed->long_stalls += ns >= LONG_STALL_NS;
}

static void add_batch(struct feed *feed, const struct host_span *span)
{
    guint64 ns = host_span_own_ns(span);
    if (!feed->longest_batch || ns > host_span_own_ns(feed->longest_batch))
        feed->longest_batch = span;
    feed->loader_ns += ns;
    if (span->loader->record.flags & LOADER_FIRST_BATCH)
        return;
    sample_add(&feed->batch_ns, ns, 1);
    if (span->loader->record.quick_batches > 0)
        sample_add(&feed->batch_ns, 0, span->loader->record.quick_batches);
    add_wait(feed, span);
}

static void add_inner_span(struct feed *feed, const struct host_span *span)
{
    guint64 ns = host_span_own_ns(span);
    feed->sleeps |= span->record.cause == SPAN_SLEEP && span->record.flags & SPAN_ASKED_FOR &&
                    ns >= SHORTEST_STALL_NS;
    add_to_culprit(feed, span);
    if (span->is_detail) {
        feed->receiving_ns += is_receiving(span) ? ns : 0;
    } else {
        feed->other_ns += ns;
        add_wait(feed, span);
    }
}

GHashTable *feeds_of(const struct rank *rank)
{
    const struct host_time *host = &rank->timeline->host;
    GHashTable *feeds = g_hash_table_new_full(NULL, NULL, NULL, feed_free);
    for (guint i = 0; i < host->spans->len; i++) {
        const struct host_span *span = host_span_at(host, i);
        if (span->part != HOST_INPUT)
            continue;
        struct feed *feed = table_get_or_add(feeds, asking_line(span), sizeof *feed);
        if (span->loader && span->loader->record.flags & LOADER_NEW_WORKERS)
            add_start(&feed->starts, span, host->steps->len);
        if (span->tends_workers || !steady_holds(&rank->steady, span->step))
            continue;
        if (span->loader)
            add_batch(feed, span);
        else
            add_inner_span(feed, span);
    }
    return feeds;
}

/* Ties go by place, since a table has no order. */
static gboolean is_worse(const struct culprit *one, const struct culprit *other)
{
    return one->ns != other->ns ? one->ns > other->ns : one->span < other->span;
}

struct culprit feed_culprit(const struct feed *feed)
{
    struct culprit worst = {0};
    if (!feed->culprits)
        return worst;
    GHashTableIter each;
    void *culprit;
    g_hash_table_iter_init(&each, feed->culprits);
    while (g_hash_table_iter_next(&each, NULL, &culprit))
        if (!worst.line || is_worse(culprit, &worst))
            worst = *(struct culprit *)culprit;
    guint64 ns = 0;
    g_hash_table_iter_init(&each, feed->culprits);
    while (worst.line && g_hash_table_iter_next(&each, NULL, &culprit))
        if (frames_in_same_function(((struct culprit *)culprit)->line->frame, worst.line->frame))
            ns += ((struct culprit *)culprit)->ns;
    worst.ns = ns;
    return worst;
}
