/* No rule can recognise `batch.to(device)` in a user's loop, so the input batch is told by how it
 * behaves: data that is uploaded outside the model, before the backward pass. Once the forward
 * pass has begun, it must also change from step to step, or travel with the rest of the batch. */
#include "classify/classify.h"

#include "classify/operation.h"
#include "classify/waits.h"

enum {
    /* Smaller uploads are scalars and hyperparameters, unless they travel with a batch. */
    SMALLEST_MOVED_BATCH = TRACE_SMALLEST_HASHED_COPY,
    SMALLEST_BUILT_BATCH = 256,
};

struct votes {
    guint batch, other;
    guint uploads, repeats;
    guint32 step;
    guint64 first_hash; /* of its first upload in that step */
    gboolean varies;
};

static struct votes *votes_for(GHashTable *votes, const struct origin *origin)
{
    struct votes *found = g_hash_table_lookup(votes, origin->entry);
    if (!found) {
        found = g_new0(struct votes, 1);
        g_hash_table_insert(votes, (void *)origin->entry, found);
    }
    return found;
}

struct election {
    GHashTable *votes;
    GPtrArray *candidates;        /* uploads that the next forward or backward pass may confirm */
    const struct frame *previous; /* where the micro-batch's last one was */
    gboolean computing;           /* the micro-batch's forward pass has begun */
};

static gboolean looks_like_data(const struct election *election, const struct event *upload)
{
    const struct frame *place = upload->origin->location;
    const char *operation = upload->origin->operation;
    gboolean in_time = !election->computing || votes_for(election->votes, upload->origin)->varies;
    if (operation_is(operation, "tensor as_tensor asarray"))
        return in_time && upload->record.amount >= SMALLEST_BUILT_BATCH;
    /* The label of a batch of one is as small as a scalar, but it is moved beside the input. */
    gboolean beside_batch = election->previous && election->previous->function == place->function &&
                            place->line - election->previous->line <= 1;
    return operation_is(operation, "to cuda copy_ type type_as") &&
           (beside_batch || (in_time && upload->record.amount >= SMALLEST_MOVED_BATCH));
}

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
    if (kind == EVENT_COPY_H2D && !event->origin->category_rule) {
        if (looks_like_data(election, event)) {
            g_ptr_array_add(candidates, (void *)event);
            election->previous = event->origin->location;
        } else {
            votes_for(election->votes, event->origin)->other++;
        }
    } else if (kind == EVENT_BACKWARD_BEGIN || event->origin->category == CATEGORY_FORWARD ||
               (kind == EVENT_LAUNCH && !has_backward && candidates->len > 0)) {
        close_candidates(election, TRUE);
        election->computing = TRUE;
    } else if (event_is_boundary(event)) {
        close_candidates(election, FALSE);
        election->computing = FALSE;
        election->previous = NULL;
    }
}

static void note_contents(struct votes *votes, const struct event *upload)
{
    guint64 hash = upload->record.sample_hash;
    votes->uploads++;
    votes->repeats += upload->repeats_upload;
    if (!hash || votes->step == upload->step)
        return;
    votes->varies = votes->varies || (votes->first_hash && votes->first_hash != hash);
    votes->step = upload->step;
    votes->first_hash = hash;
}

/* The first step is passed over, since it also holds set-up. */
static gboolean is_in_loop(const Timeline *timeline, const struct event *event)
{
    return event->step >= timeline->set_up_steps && event->step < timeline->steps->len;
}

static void vote(const Timeline *timeline, GHashTable *votes)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    struct election election = {votes, candidates, NULL, FALSE};
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (is_in_loop(timeline, event) && event->record.kind == EVENT_COPY_H2D)
            note_contents(votes_for(votes, event->origin), event);
    }
    /* Only examined steps show where the forward pass begins. */
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (is_in_loop(timeline, event) && timeline_step(timeline, event->step)->is_examined &&
            !event_is_host_allocation(event))
            consider(&election, event, timeline_step(timeline, event->step)->backward_passes > 0);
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
    classify_waits(timeline);
    vote(timeline, votes);

    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        struct votes *counted = g_hash_table_lookup(votes, event->origin->entry);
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
