/* No category rule can recognise `batch.to(device)` in a user's loop, so the input batch is found
 * by its behaviour: it is uploaded outside the model, before the backward pass. An upload after the
 * forward pass has begun must also change from step to step, or be next to another of the batch. */
#include "classify/classify.h"

#include "base/containers.h"
#include "base/text.h"
#include "classify/batch_counts.h"
#include "classify/host_spans.h"
#include "classify/snapshot_batches.h"
#include "classify/tuning.h"
#include "classify/waits.h"

enum {
    /* Smaller uploads are scalars and hyperparameters, unless they are next to a batch. */
    SMALLEST_MOVED_BATCH = TRACE_SMALLEST_HASHED_COPY,
    SMALLEST_BUILT_BATCH = 256,
};

/* The uploads of one operation, from one stack. */
struct upload_site {
    struct batch_counts counts;
    guint uploads, repeats;
    guint32 step;
    guint64 first_hash; /* of its first upload in that step */
    gboolean varies;    /* from step to step */
};

static struct upload_site *site_of(GHashTable *sites, const struct event *upload)
{
    return table_get_or_add(sites, upload->origin->entry, sizeof(struct upload_site));
}

struct batch_search {
    GHashTable *sites;
    GPtrArray *candidates;        /* uploads that the next forward or backward pass may confirm */
    const struct frame *previous; /* the line of this micro-batch's latest candidate */
    gboolean is_computing;        /* this micro-batch's forward pass has begun */
};

static gboolean looks_like_data(const struct batch_search *search, const struct event *upload)
{
    const struct frame *place = upload->origin->location;
    const char *operation = upload->origin->operation;
    gboolean is_early_or_varies = !search->is_computing || site_of(search->sites, upload)->varies;
    if (text_has_word("tensor as_tensor asarray", operation))
        return is_early_or_varies && upload->record.amount >= SMALLEST_BUILT_BATCH;
    if (!text_has_word("to cuda copy_ type type_as", operation))
        return FALSE;
    /* The label of a batch of one is as small as a scalar, but it is moved on the same line as the
     * input, or on the next. */
    gboolean is_beside_batch = search->previous && search->previous->function == place->function &&
                               place->line - search->previous->line <= 1;
    return is_beside_batch || (is_early_or_varies && upload->record.amount >= SMALLEST_MOVED_BATCH);
}

static void follow_event(struct batch_search *search, const struct event *event,
                         gboolean has_backward)
{
    guint kind = event->record.kind;
    GPtrArray *candidates = search->candidates;
    if (kind == EVENT_COPY_H2D && !event->origin->category_rule) {
        struct batch_counts *counts = &site_of(search->sites, event)->counts;
        if (looks_like_data(search, event)) {
            g_ptr_array_add(candidates, counts);
            search->previous = event->origin->location;
        } else {
            counts->as_other++;
        }
    } else if (kind == EVENT_BACKWARD_BEGIN || event->origin->category == CATEGORY_FORWARD ||
               (kind == EVENT_LAUNCH && !has_backward && candidates->len > 0)) {
        batch_counts_resolve(candidates, TRUE);
        search->is_computing = TRUE;
    } else if (event_is_boundary(event)) {
        batch_counts_resolve(candidates, FALSE);
        search->is_computing = FALSE;
        search->previous = NULL;
    }
}

static void note_contents(struct upload_site *site, const struct event *upload)
{
    guint64 hash = upload->record.sample_hash;
    site->uploads++;
    if (upload->repeats_upload)
        site->repeats++;
    if (!hash || site->step == upload->step)
        return;
    if (site->first_hash && site->first_hash != hash)
        site->varies = TRUE;
    site->step = upload->step;
    site->first_hash = hash;
}

/* The first steps are left out, because they also hold the job's set-up. */
static gboolean is_in_loop(const Timeline *timeline, const struct event *event)
{
    return event->step >= timeline->set_up_steps && event->step < timeline->steps->len;
}

/* Returns a table from an origin's entry to its struct upload_site. */
static GHashTable *count_uploads(const Timeline *timeline)
{
    GHashTable *sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    struct batch_search search = {.sites = sites, .candidates = candidates};
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (is_in_loop(timeline, event) && event->record.kind == EVENT_COPY_H2D)
            note_contents(site_of(sites, event), event);
    }
    /* Only examined steps show where the forward pass begins. */
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (!is_in_loop(timeline, event) || event_is_host_allocation(event))
            continue;
        const struct step *step = timeline_step(timeline, event->step);
        if (step->is_examined)
            follow_event(&search, event, step->backward_passes > 0);
    }
    return sites;
}

static void mark_input_batches(Classifier *classifier, Timeline *timeline)
{
    g_autoptr(GHashTable) sites = count_uploads(timeline);
    g_autoptr(GHashTable) batches = g_hash_table_new(NULL, NULL); /* by unmarked origin */
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        const struct upload_site *site = g_hash_table_lookup(sites, event->origin->entry);
        if (!site || !batch_counts_are_mostly_batch(&site->counts))
            continue;
        const struct origin *batch = g_hash_table_lookup(batches, event->origin);
        if (!batch) {
            gboolean is_constant = 2 * site->repeats > site->uploads;
            batch = classifier_input_batch(classifier, event->origin, is_constant);
            g_hash_table_insert(batches, (void *)event->origin, (void *)batch);
        }
        event->origin = batch;
    }
}

void classify_timeline(Classifier *classifier, Timeline *timeline, gboolean is_snapshot)
{
    for (guint i = 0; i < timeline->steps->len; i++)
        classifier_note_update(classifier, timeline_step(timeline, i)->update_site);
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        event->origin = classifier_origin(classifier, event->stack);
    }
    classify_tuning(classifier, timeline);
    classify_waits(timeline);
    mark_input_batches(classifier, timeline);
    classify_host_spans(classifier, timeline);
    if (is_snapshot)
        classify_snapshot_batches(classifier, timeline);
}
