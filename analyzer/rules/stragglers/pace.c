#include "rules/stragglers/pace.h"

#include "base/text.h"
#include "model/collectives.h"

#define LEAST_DELAY_SHARE 0.005 /* of the step */
#define SAME_OPERATIONS 0.9     /* a rank that logs makes a few more */

guint pace_stretch_steps(const struct rank *rank)
{
    /* Other ranks may have got a little further. */
    return rank->timeline->steps->len / (MAX_STRETCHES - 1) + 1;
}

static guint64 mix(guint64 hash, guint64 value)
{
    return (hash ^ value) * G_GUINT64_CONSTANT(0x100000001b3);
}

/* The first and the last stage of a pipeline may differ only in the side that their peer is on. */
static guint64 add_collective(guint64 hash, const struct event *event)
{
    enum collective_operation operation = collective_operation_of(event);
    hash = mix(mix(hash, operation), event->membership->group->size);
    if (collective_has_one_peer(event))
        return mix(hash, event->record.peer > event->membership->rank);
    return mix(hash, operation == COLLECTIVE_ALL_TO_ALL ? 0 : event->record.amount);
}

static void add_work(struct pace *pace, const struct rank *rank)
{
    const Timeline *timeline = rank->timeline;
    struct sample hashes = {0}, launches = {0}, tensors = {0};
    for (guint step = 0, i = 0; step < timeline->steps->len; step++) {
        guint64 hash = timeline->parameters, launch_count = 0, tensor_count = 0;
        for (; i < timeline->events->len && timeline_event(timeline, i)->step <= step; i++) {
            const struct event *event = timeline_event(timeline, i);
            launch_count += event->record.kind == EVENT_LAUNCH ? event->count : 0;
            tensor_count += event->record.kind == EVENT_CPU_TENSOR_ALLOC ? event->count : 0;
            if (event_is_collective(event) && event->membership)
                hash = add_collective(hash, event);
        }
        guint times = steady_holds(&rank->steady, step) ? 1 : 0;
        sample_add(&hashes, hash, times);
        sample_add(&launches, launch_count, times);
        sample_add(&tensors, tensor_count, times);
    }
    guint64 usual_launches = sample_median(&launches);
    pace->work_hash = sample_mode(&hashes);
    pace->operations = usual_launches > 0 ? usual_launches : sample_median(&tensors);
    pace->may_wait_in_launches =
        usual_launches > 0 && !(rank->trace->process.flags & PROCESS_NULL_DEVICE);
    sample_clear(&hashes);
    sample_clear(&launches);
    sample_clear(&tensors);
}

static struct stretch stretch_from(const struct steady *steady, guint first, guint length)
{
    const struct host_time *host = &steady->timeline->host;
    guint64 step_ns = 0, running_ns = 0, waiting_ns = 0;
    guint steps = 0;
    for (guint i = first; i < MIN(first + length, host->steps->len); i++) {
        if (!steady_holds(steady, i))
            continue;
        const struct host_step *step = host_step_at(host, i);
        steps++;
        step_ns += step->step_ns;
        running_ns += step->part_ns[HOST_RUNNING];
        waiting_ns += step->part_ns[HOST_GPU] + step->part_ns[HOST_RANKS];
    }
    float divisor = (float)MAX(steps, 1);
    return (struct stretch){steps, (float)(step_ns - waiting_ns) / divisor,
                            (float)running_ns / divisor, (float)waiting_ns / divisor};
}

/* Any line may set off a collection, or wait for the GIL. */
static const void *delay_key(const struct host_span *span)
{
    static const char collections, gil;
    if (span->is_detail || span->part == HOST_GPU || span->part == HOST_RANKS)
        return NULL;
    if (span->part == HOST_INPUT && span->asker)
        return span->asker->frame;
    if (span->record.cause == SPAN_COLLECTION && !(span->record.flags & SPAN_ASKED_FOR))
        return &collections;
    return span->record.cause == SPAN_GIL ? (const void *)&gil : span->origin->location;
}

static struct delay delay_at(const struct pace *pace, const struct rank *rank,
                             const struct host_site *site)
{
    const struct host_span *span = site->longest;
    struct delay delay = {
        .key = delay_key(span),
        .origin = span->asker ? classifier_origin_at(rank->classifier, span->stack, span->asker)
                              : span->origin,
        .part = span->part,
        .cause = span->record.cause,
        .is_deliberate = span->record.flags & SPAN_ASKED_FOR || span->origin->saves_checkpoint,
        .is_after_work = site->after_work_ns > site->total_ns / 2,
        .steps_fired = series_length(&site->ns),
        .ns = g_new0(float, pace->stretch_count)};
    for (guint i = 0; i < series_length(&site->ns); i++) {
        struct point point = series_point(&site->ns, i);
        guint index = point.step / pace->stretch_steps;
        delay.longest_ns = MAX(delay.longest_ns, (double)point.value);
        if (index < pace->stretch_count)
            delay.ns[index] += (float)point.value / (float)pace->stretches[index].steps;
    }
    return delay;
}

static void add_delays(struct pace *pace, const struct rank *rank)
{
    g_autoptr(GPtrArray) sites = host_sites_of(&rank->steady, delay_key);
    double least_ns = LEAST_DELAY_SHARE * pace->means.step_ns * pace->steady_steps;
    for (guint i = 0; i < MIN(sites->len, MAX_DELAYS); i++) {
        const struct host_site *site = sites->pdata[i];
        if ((double)site->total_ns > least_ns)
            pace->delays[pace->delay_count++] = delay_at(pace, rank, site);
    }
}

struct pace *pace_new(const struct rank *rank, guint stretch_steps)
{
    struct pace pace = {
        .rank = rank->process->rank,
        .host = text_intern("%s", rank->trace->host),
        .steady_steps = rank->steady.count,
        .means = host_means_of(&rank->steady),
        .knows_own_time = evidence_covers(rank->coverage.whole, HAS_HOST_TIME),
        .stretch_steps = stretch_steps,
        .stretch_count = MIN((rank->timeline->steps->len - 1) / stretch_steps + 1, MAX_STRETCHES)};
    pace.stretches = g_new(struct stretch, pace.stretch_count);
    for (guint i = 0; i < pace.stretch_count; i++)
        pace.stretches[i] = stretch_from(&rank->steady, i * stretch_steps, stretch_steps);
    add_work(&pace, rank);
    add_delays(&pace, rank);
    return g_memdup2(&pace, sizeof pace);
}

void pace_free(struct pace *pace)
{
    for (guint i = 0; i < pace->delay_count; i++)
        g_free(pace->delays[i].ns);
    g_free(pace->stretches);
    g_free(pace);
}

gboolean paces_do_same_work(const struct pace *a, const struct pace *b)
{
    return a->work_hash == b->work_hash &&
           (double)MIN(a->operations, b->operations) >=
               SAME_OPERATIONS * (double)MAX(a->operations, b->operations);
}

const struct delay *pace_find_delay(const struct pace *pace, const void *key)
{
    for (guint i = 0; i < pace->delay_count; i++)
        if (pace->delays[i].key == key)
            return &pace->delays[i];
    return NULL;
}
