/* The steps of which a trace kept only counts, having reached --max-size. They are never unfolded,
 * and no detector sees them. */
#pragma once

#include "model/timeline.h"

/* struct block_record, in order. Empty for a trace with no tail. */
GArray *tail_blocks(const Trace *trace);

guint64 tail_steps(const Trace *trace);

/* One event with no stack, which stands for the row's. FALSE if there are none. */
gboolean tail_event(const Trace *trace, const struct total_row *row,
                    const struct membership *memberships, guint membership_count,
                    struct event *event);
