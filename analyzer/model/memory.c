#include "model/memory.h"

gboolean memory_is_block(const struct event *event, guint pool)
{
    guint kind = event->record.kind;
    return (kind == EVENT_TENSOR_ALLOC || kind == EVENT_DEVICE_ALLOC || kind == EVENT_POOL_ALLOC) &&
           event->record.address && event->record.pool == pool;
}

static void raise_peak(struct pool_peak *peak, guint64 bytes, guint step)
{
    if (bytes > peak->bytes || (bytes == peak->bytes && step < peak->step)) {
        peak->bytes = bytes;
        peak->step = step;
    }
}

struct pool_peak memory_fullest_pool(const Timeline *timeline)
{
    struct pool_peak peaks[POOL_COUNT] = {0};
    for (guint i = 0; i < timeline->summaries->len; i++) {
        const struct summary *summary = timeline_summary(timeline, i);
        const struct memory_record *memory = &summary->record.memory;
        if (summary->record.type != RECORD_MEMORY)
            continue;
        struct pool_peak *peak = &peaks[memory->pool];
        raise_peak(peak, memory->peak_bytes, summary->step);
        peak->cached_bytes = MAX(peak->cached_bytes, memory->cached_bytes);
    }
    /* A job that is killed in its first step has no other record of its memory. */
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (memory_is_block(event, event->record.pool))
            raise_peak(&peaks[event->record.pool], event->record.live_bytes, event->step);
    }
    guint fullest = 0;
    for (guint pool = 0; pool < POOL_DIRECT; pool++)
        if (peaks[pool].bytes > peaks[fullest].bytes)
            fullest = pool;
    if (peaks[fullest].bytes == 0)
        fullest = POOL_DIRECT;
    peaks[fullest].pool = fullest;
    return peaks[fullest];
}

GPtrArray *memory_live_blocks(const Timeline *timeline, guint pool, guint index)
{
    g_autoptr(GHashTable) live = g_hash_table_new(NULL, NULL); /* by address */
    for (guint i = 0; i <= index; i++) {
        struct event *event = timeline_event(timeline, i);
        if (memory_is_block(event, pool))
            g_hash_table_insert(live, GSIZE_TO_POINTER(event->record.address), event);
        else if (event->record.kind == EVENT_BLOCK_FREE && event->record.pool == pool)
            g_hash_table_remove(live, GSIZE_TO_POINTER(event->record.amount));
    }
    GPtrArray *blocks = g_ptr_array_new();
    for (guint i = 0; i <= index; i++) {
        struct event *event = timeline_event(timeline, i);
        if (g_hash_table_lookup(live, GSIZE_TO_POINTER(event->record.address)) == event)
            g_ptr_array_add(blocks, event);
    }
    return blocks;
}
