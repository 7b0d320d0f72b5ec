/* Device memory over one process's life. */
#pragma once

#include "model/timeline.h"

struct pool_peak {
    guint pool;
    guint step;
    guint64 bytes; /* 0 if no memory was recorded */
    guint64 cached_bytes;
};

/* The device pool with the highest peak. If no tensor was allocated, it is POOL_DIRECT. */
struct pool_peak memory_fullest_pool(const Timeline *timeline);

/* Whether the event allocates a block whose free will be in the trace too. */
gboolean memory_is_block(const struct event *event, guint pool);

/* The allocation events, in order, of the blocks that are live just after event `index`. */
GPtrArray *memory_live_blocks(const Timeline *timeline, guint pool, guint index);
