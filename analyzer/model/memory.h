/* Device memory over one process's life. */
#pragma once

#include "model/timeline.h"

struct pool_peak {
    guint pool;
    guint step;
    guint64 bytes; /* 0 if no memory was recorded */
    guint64 cached_bytes;
};

/* The pool of tensors with the highest peak; with no tensors, what the job allocated itself. */
struct pool_peak memory_fullest_pool(const Timeline *timeline);

/* Whether the event allocates a block whose free will be in the trace too. */
gboolean memory_is_block(const struct event *event, guint pool);

/* The events that allocated those blocks that are live just after the event at `index`, in order.
 */
GPtrArray *memory_live_blocks(const Timeline *timeline, guint pool, guint index);
