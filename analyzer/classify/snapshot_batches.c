/* A snapshot has no uploads, so the input batch is found by position alone: it is a tensor with no
 * category that is repeatedly moved to the device just before the forward pass begins. */
#include "classify/snapshot_batches.h"

#include <string.h>

#include "base/containers.h"
#include "base/text.h"
#include "classify/batch_counts.h"

enum {
    MIN_BATCH_UPLOADS = 2
};

struct upload_site {
    struct batch_counts counts;
    const struct origin *batch_origin;
};

/* With no C++ frames the operation is not known, but the line may be. */
static gboolean may_be_upload(const struct origin *origin)
{
    const char *line = origin->location->source;
    if (!origin->stack || origin->category_rule)
        return FALSE;
    if (origin->operation[0])
        return text_has_word("to cuda type type_as tensor as_tensor asarray", origin->operation);
    return !line || strstr(line, ".to(") || strstr(line, ".cuda(") || strstr(line, "tensor(");
}

/* Returns a table from an origin to its struct upload_site. */
static GHashTable *count_uploads(const Timeline *timeline)
{
    GHashTable *sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GPtrArray) candidates = g_ptr_array_new();
    gboolean is_computing = FALSE;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        const struct origin *origin = event->origin;
        g_assert(origin);
        if (event->record.kind == EVENT_TENSOR_ALLOC && may_be_upload(origin)) {
            struct upload_site *site = table_get_or_add(sites, origin, sizeof *site);
            g_ptr_array_add(candidates, &site->counts);
        } else if (origin->category == CATEGORY_FORWARD || event_is_boundary(event)) {
            gboolean is_forward = !event_is_boundary(event);
            batch_counts_resolve(candidates, is_forward && !is_computing);
            is_computing = is_forward;
        }
    }
    return sites;
}

void classify_snapshot_batches(Classifier *classifier, Timeline *timeline)
{
    g_autoptr(GHashTable) sites = count_uploads(timeline);
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        struct upload_site *site = g_hash_table_lookup(sites, event->origin);
        if (!site || site->counts.as_batch < MIN_BATCH_UPLOADS ||
            !batch_counts_are_mostly_batch(&site->counts))
            continue;
        if (!site->batch_origin)
            site->batch_origin = classifier_input_batch(classifier, event->origin, FALSE);
        event->origin = site->batch_origin;
    }
}
