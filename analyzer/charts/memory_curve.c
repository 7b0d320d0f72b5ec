#include "charts/memory_curve.h"

#include <string.h>

static guint count_allocations(const Timeline *timeline, const struct memory_peak *peak)
{
    guint count = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        count += event->step == peak->examined_step && memory_is_block(event, peak->peak.pool);
    }
    return count;
}

static void release(GHashTable *live, struct moment *now, guint64 address)
{
    const struct event *block = g_hash_table_lookup(live, GSIZE_TO_POINTER(address));
    if (block && block->stack)
        now->categories[block->origin->category] -= block->record.amount;
    g_hash_table_remove(live, GSIZE_TO_POINTER(address));
}

static void allocate(GHashTable *live, struct moment *now, struct event *block)
{
    release(live, now, block->record.address);
    g_hash_table_insert(live, GSIZE_TO_POINTER(block->record.address), block);
    if (block->stack)
        now->categories[block->origin->category] += block->record.amount;
    now->bytes = block->record.live_bytes;
    now->origin = block->origin;
}

void memory_curve_fill(struct memory_curve *curve, const struct memory_peak *peak,
                       const Timeline *timeline)
{
    memset(curve, 0, sizeof *curve);
    curve->allocations = count_allocations(timeline, peak);
    curve->count = MIN(curve->allocations, MOST_MOMENTS);

    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL); /* by address */
    struct moment now = {0};
    for (guint64 i = 0, seen = 0; seen < curve->allocations; i++) {
        struct event *event = timeline_event(timeline, (guint)i);
        if (event->record.kind == EVENT_BLOCK_FREE && event->record.pool == peak->peak.pool)
            release(live, &now, event->record.amount);
        if (!memory_is_block(event, peak->peak.pool))
            continue;
        allocate(live, &now, event);
        if (event->step != peak->examined_step)
            continue;
        struct moment *kept = &curve->moments[seen++ * curve->count / curve->allocations];
        if (!kept->origin || now.bytes > kept->bytes)
            *kept = now;
    }
}
