/* The tail of a trace: the steps after it reached --max-size, of which it has only counts. They are
 * not expanded into events, so no rule sees them. */
#pragma once

#include "model/timeline.h"

/* struct block_record, in order. Empty for a trace with no tail. */
GArray *tail_blocks(const Trace *trace);

guint64 tail_steps(const Trace *trace);

/* Fills in one tally event that stands for all the events of the row. Returns FALSE if the row is
 * unused, or of an unknown kind. */
gboolean tail_event(const Trace *trace, const struct total_row *row,
                    const struct membership *memberships, guint membership_count,
                    struct event *event);
