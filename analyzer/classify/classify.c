/* No rule can recognise `batch.to(device)` in a user's loop, so the input batch is told by its
 * place: an upload of data, before the forward pass of its micro-batch. */
#include "classify/classify.h"

#include "classify/operation.h"

enum {
    /* Smaller uploads are scalars and hyperparameters, unless they travel with a batch. */
    SMALLEST_MOVED_BATCH = 32,
    SMALLEST_BUILT_BATCH = 256,
};

struct votes {
    guint batch, other;
    guint uploads, repeats;
};

/* The stack down to the operation's entry, which its allocation, copy and sync have in common. */
static const struct stack *operation_place(const struct origin *origin)
{
    const struct stack *place = origin->stack;
    while (place && place->caller && place->caller->frame != origin->location)
        place = place->caller;
    return place;
}

static struct votes *votes_for(GHashTable *votes, const struct origin *origin)
{
    struct votes *found = g_hash_table_lookup(votes, operation_place(origin));
    if (!found) {
        found = g_new0(struct votes, 1);
        g_hash_table_insert(votes, (void *)operation_place(origin), found);
    }
    return found;
}

static gboolean looks_like_data(const struct event *upload, const struct event *previous_batch)
{
    const struct origin *origin = upload->origin;
    if (operation_is(origin->operation, "tensor as_tensor asarray"))
        return upload->record.amount >= SMALLEST_BUILT_BATCH;
    gboolean moves = operation_is(origin->operation, "to cuda copy_ type type_as");
    /* The label of a batch of one is as small as a scalar, but it is moved beside the input. */
    gboolean beside_batch =
        previous_batch &&
        previous_batch->origin->location->function == origin->location->function &&
        origin->location->line - previous_batch->origin->location->line <= 1;
    return moves && (upload->record.amount >= SMALLEST_MOVED_BATCH || beside_batch);
}

struct election {
    GHashTable *votes;
    GPtrArray *candidates; /* uploads since the micro-batch began */
    gboolean computing;    /* the micro-batch's forward pass has begun */
};

static void close_candidates(struct election *election, gboolean are_batch)
{
    for (guint i = 0; i < election->candidates->len; i++) {
        const struct event *upload = election->candidates->pdata[i];
        struct votes *votes = votes_for(election->votes, upload->origin);
        ++*(are_batch ? &votes->batch : &votes->other);
    }
    g_ptr_array_set_size(election->candidates, 0);
}

static void consider(struct election *election, const struct event *event, gboolean has_backward)
{
    guint kind = event->record.kind;
    GPtrArray *candidates = election->candidates;
    if (kind == EVENT_COPY_H2D && !event->origin->rule) {
        const struct event *previous =
            candidates->len ? candidates->pdata[candidates->len - 1] : NULL;
        if (!election->computing && looks_like_data(event, previous))
            g_ptr_array_add(candidates, (void *)event);
        else
            votes_for(election->votes, event->origin)->other++;
    } else if (kind == EVENT_BACKWARD_BEGIN || event->origin->category == CATEGORY_FORWARD ||
               (kind == EVENT_LAUNCH && !has_backward && candidates->len > 0)) {
        close_candidates(election, TRUE);
        election->computing = TRUE;
    } else if (event_is_boundary(event)) {
        close_candidates(election, FALSE);
        election->computing = FALSE;
    }
}

/* Only examined steps show where the forward pass begins. The first also holds set-up. */
static void vote(const Timeline *timeline, GHashTable *votes)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    struct election election = {votes, candidates, FALSE};
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->step == 0 || event->step >= timeline->steps->len)
            continue;
        const struct step *step = timeline_step(timeline, event->step);
        if (step->is_examined)
            consider(&election, event, step->backward_passes > 0);
        if (event->record.kind == EVENT_COPY_H2D) {
            struct votes *counted = votes_for(votes, event->origin);
            counted->uploads++;
            counted->repeats += event->repeats_upload;
        }
    }
}

void classify_timeline(Classifier *classifier, Timeline *timeline)
{
    g_autoptr(GHashTable) votes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) batches = g_hash_table_new(NULL, NULL); /* by plain origin */
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        event->origin = classifier_origin(classifier, event->stack);
    }
    vote(timeline, votes);

    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        struct votes *counted = g_hash_table_lookup(votes, operation_place(event->origin));
        if (!counted || counted->batch <= counted->other)
            continue;
        if (!g_hash_table_contains(batches, event->origin))
            g_hash_table_insert(
                batches, (void *)event->origin,
                (void *)classifier_input_batch(classifier, event->origin,
                                               2 * counted->repeats > counted->uploads));
        event->origin = g_hash_table_lookup(batches, event->origin);
    }
}
