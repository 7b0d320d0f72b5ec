/* Finds large uploads whose bytes were uploaded from the same address a moment ago. */
#include "base/containers.h"
#include "model/timeline_parts.h"

enum {
    /* How far back to look, in steps where the site uploads. Allocators may alternate between two
     * addresses; a data set that comes round again each epoch is not a repeat. */
    RECENT_STEPS = 2,
};

struct content {
    const struct stack *stack;
    guint64 address, bytes, sample_hash;
    guint64 dense_hash;
    guint last_seen; /* in the site's steps */
};

struct site {
    guint32 last_step;
    guint steps;
    gboolean has_false_matches; /* equal sample hashes came with different dense hashes */
};

static guint hash_content(const void *key)
{
    const struct content *content = key;
    return (guint)(content->sample_hash >> 1 ^ content->address >> 6);
}

static gboolean contents_equal(const void *left, const void *right)
{
    const struct content *a = left;
    const struct content *b = right;
    return a->stack == b->stack && a->address == b->address && a->bytes == b->bytes &&
           a->sample_hash == b->sample_hash;
}

static struct site *site_for(GHashTable *sites, const struct event *event)
{
    struct site *site = table_get_or_add(sites, event->stack, sizeof *site);
    if (site->last_step != event->step)
        site->steps++;
    site->last_step = event->step;
    return site;
}

static void compare_with_earlier(GHashTable *contents, struct site *site, struct event *event)
{
    const struct event_record *record = &event->record;
    struct content now = {event->stack,        record->address,    record->amount,
                          record->sample_hash, record->dense_hash, site->steps};
    struct content *earlier = g_hash_table_lookup(contents, &now);
    if (!earlier) {
        g_hash_table_add(contents, g_memdup2(&now, sizeof now));
        return;
    }
    if (now.dense_hash && earlier->dense_hash && now.dense_hash != earlier->dense_hash)
        site->has_false_matches = TRUE;
    event->repeats_upload = now.last_seen - earlier->last_seen <= RECENT_STEPS;
    earlier->last_seen = now.last_seen;
    if (now.dense_hash)
        earlier->dense_hash = now.dense_hash;
}

void timeline_find_repeated_uploads(Timeline *timeline, gboolean values_are_zeros)
{
    g_assert(timeline->steps);
    g_autoptr(GHashTable) contents =
        g_hash_table_new_full(hash_content, contents_equal, g_free, NULL);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    gboolean has_downloaded_zeros = FALSE, has_downloaded_uncomputed = FALSE;
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        const struct event_record *record = &event->record;
        if (record->amount < TRACE_LARGE_COPY)
            continue;
        /* Values that the null device does not compute are the same in every step, where a GPU's
         * would change. Once the host has downloaded some, a repeated upload may only be those
         * values going back. */
        has_downloaded_zeros |= values_are_zeros && record->kind == EVENT_COPY_D2H;
        has_downloaded_uncomputed |= event_reads_uncomputed(event);
        if (record->kind == EVENT_COPY_H2D && record->sample_hash && !has_downloaded_uncomputed &&
            !(has_downloaded_zeros && (record->flags & EVENT_ALL_ZEROS)))
            compare_with_earlier(contents, site_for(sites, event), event);
    }
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        const struct site *site = g_hash_table_lookup(sites, event->stack);
        event->repeats_upload = event->repeats_upload && site && !site->has_false_matches;
    }
}
