/* A trace does not say which tensors an operation reads. But a result can only be read while it
 * lives, so allocations and frees show what cannot have fed a backward pass. */
#include "classify/loop/parts.h"

static void find_frees(const Timeline *timeline, struct lifetime *lifetimes)
{
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL); /* by address */
    gboolean in_backward = FALSE;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event_record *record = &timeline_event(timeline, i)->record;
        void *block;
        if (record->kind == EVENT_BACKWARD_BEGIN || record->kind == EVENT_BACKWARD_END) {
            in_backward = record->kind == EVENT_BACKWARD_BEGIN;
        } else if (record->kind == EVENT_TENSOR_ALLOC && record->address) {
            lifetimes[i].freed_at = G_MAXUINT;
            g_hash_table_insert(live, GSIZE_TO_POINTER(record->address), &lifetimes[i]);
        } else if (record->kind == EVENT_BLOCK_FREE &&
                   g_hash_table_steal_extended(live, GSIZE_TO_POINTER(record->amount), NULL,
                                               &block)) {
            *(struct lifetime *)block = (struct lifetime){.freed_at = i, .is_saved = in_backward};
        }
    }
}

struct lifetime *lifetimes_of(const Timeline *timeline)
{
    struct lifetime *lifetimes = g_new0(struct lifetime, timeline->events->len);
    find_frees(timeline, lifetimes);
    guint next_reader = G_MAXUINT;
    for (guint i = timeline->events->len; i-- > 0;) {
        lifetimes[i].may_feed = lifetimes[i].freed_at > next_reader;
        if (lifetimes[i].may_feed || event_is_boundary(timeline_event(timeline, i)))
            next_reader = i;
    }
    return lifetimes;
}
