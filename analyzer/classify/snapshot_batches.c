/* A snapshot shows no uploads, so the input batch is told by its place alone: a tensor with no
 * category that is moved to the device again and again, just before the forward pass begins. */
#include "classify/snapshot_batches.h"

#include <string.h>

#include "classify/operation.h"

struct votes {
    guint batch, other;
    const struct origin *as_batch;
};

/* With no C++ frames the operation is not known, but the line may be. */
static gboolean may_be_upload(const struct origin *origin)
{
    const char *line = origin->location->source;
    if (!origin->stack || origin->category_rule)
        return FALSE;
    if (origin->operation[0])
        return operation_is(origin->operation, "to cuda type type_as tensor as_tensor asarray");
    return !line || strstr(line, ".to(") || strstr(line, ".cuda(") || strstr(line, "tensor(");
}

static void close_candidates(GPtrArray *candidates, gboolean are_batch)
{
    for (guint i = 0; i < candidates->len; i++) {
        struct votes *votes = candidates->pdata[i];
        ++*(are_batch ? &votes->batch : &votes->other);
    }
    g_ptr_array_set_size(candidates, 0);
}

static void vote(const Timeline *timeline, GHashTable *votes)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    gboolean is_computing = FALSE;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        const struct origin *origin = event->origin;
        if (event->record.kind == EVENT_TENSOR_ALLOC && may_be_upload(origin)) {
            if (!g_hash_table_contains(votes, origin))
                g_hash_table_insert(votes, (void *)origin, g_new0(struct votes, 1));
            g_ptr_array_add(candidates, g_hash_table_lookup(votes, origin));
        } else if (origin->category == CATEGORY_FORWARD || event_is_boundary(event)) {
            gboolean is_forward = !event_is_boundary(event);
            close_candidates(candidates, is_forward && !is_computing);
            is_computing = is_forward;
        }
    }
}

void classify_snapshot_batches(Classifier *classifier, Timeline *timeline)
{
    g_autoptr(GHashTable) votes = g_hash_table_new_full(NULL, NULL, NULL, g_free); /* by origin */
    vote(timeline, votes);
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        struct votes *own = g_hash_table_lookup(votes, event->origin);
        if (!own || own->batch < 2 || own->batch <= own->other)
            continue;
        if (!own->as_batch)
            own->as_batch = classifier_input_batch(classifier, event->origin, FALSE);
        event->origin = own->as_batch;
    }
}
