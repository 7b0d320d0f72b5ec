/* Weights that are gathered across hosts again in a later micro-batch, although they have not
 * changed and a group on this host gathers the same ones. */
#include "detect/finding.h"
#include "model/collectives.h"

/* One line's all-gathers of one total size, in one step. */
struct gathers {
    const struct frame *location;
    guint64 total_bytes;
    guint first_micro_batch; /* whose forward pass gathers across hosts; from 1, or 0 */
    gboolean is_gathered_nearby;
};

static guint hash_gathers(const void *key)
{
    const struct gathers *gathers = key;
    return g_direct_hash(gathers->location) * 31 + g_int64_hash(&gathers->total_bytes);
}

static gboolean same_gathers(const void *left, const void *right)
{
    const struct gathers *a = left;
    const struct gathers *b = right;
    return a->location == b->location && a->total_bytes == b->total_bytes;
}

/* NULL for any other event. The line is part of the key, because tensor parallelism gathers
 * activations on one host, and one of those may happen to be as large as a weight. */
static struct gathers *gathers_of(GHashTable *all, const struct event *event)
{
    if (!event_is_collective(event) || collective_operation_of(event) != COLLECTIVE_ALL_GATHER ||
        !event->membership || event->membership->group->size < 2)
        return NULL;
    struct gathers key = {event->origin->location,
                          .total_bytes = event->record.amount * event->membership->group->size};
    struct gathers *known = g_hash_table_lookup(all, &key);
    if (!known)
        g_hash_table_add(all, known = g_memdup2(&key, sizeof key));
    return known;
}

static void mark_step(GHashTable *all, Timeline *timeline, guint first, const struct step *step)
{
    g_hash_table_remove_all(all);
    for (guint i = first; i <= step->last_event; i++) {
        const struct event *event = timeline_event(timeline, i);
        struct gathers *gathers = gathers_of(all, event);
        if (gathers && event->membership->far == 0 && event->membership->group->is_whole)
            gathers->is_gathered_nearby = TRUE;
    }
    guint micro_batch = 1;
    for (guint i = first; i <= step->last_event && micro_batch <= step->backward_passes; i++) {
        struct event *event = timeline_event(timeline, i);
        struct gathers *gathers = gathers_of(all, event);
        micro_batch += event->record.kind == EVENT_BACKWARD_END;
        if (!gathers || event->membership->far == 0 || event->record.phase > 0)
            continue;
        if (gathers->first_micro_batch == 0)
            gathers->first_micro_batch = micro_batch;
        event->repeats_gather =
            gathers->is_gathered_nearby && micro_batch > gathers->first_micro_batch;
    }
}

static void mark(Timeline *timeline)
{
    g_autoptr(GHashTable) all = g_hash_table_new_full(hash_gathers, same_gathers, g_free, NULL);
    for (guint index = 0, first = 0; index < timeline->steps->len; index++) {
        const struct step *step = timeline_step(timeline, index);
        if (step->backward_passes > 1 && !step->is_merged)
            mark_step(all, timeline, first, step);
        first = step->last_event + 1;
    }
}

static int select_event(const struct event *event)
{
    return event->repeats_gather;
}

static void judge(struct finding *finding)
{
    finding->severity = SEVERITY_WARNING;
    finding->message = "Weights are gathered across hosts again in a later micro-batch. They have "
                       "not changed since, and a group on this host gathers the same ones.";
    finding->fix = "keep the copy on the host until the optimizer's step, and gather from that. "
                   "DeepSpeed's hpZ does from 0.13.2.";
}

const struct rule repeated_gather = {"repeated-gather", .mark = mark, .select = select_event,
                                     .judge = judge};
