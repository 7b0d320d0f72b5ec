/* Whether a site of the new run has the same cause as one of the old. */
#pragma once

#include "gate/snapshot.h"

struct runs {
    const Snapshot *before, *now;
};

typedef gboolean relation(struct runs runs, const struct gate_site *old,
                          const struct gate_site *new);

/* Its line was edited in place, or moved into a helper, or its function or file was renamed. */
relation is_edited, is_moved;

/* One of the two waits comes straight after the other, so they are one stall. */
relation shares_stall;

/* It is the kind of thing that a fix of the old one leaves behind, and where. */
relation may_remain_of;
