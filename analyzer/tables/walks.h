/* Finds the lines outside the backward pass that go over the whole model, or a list as long, again
 * for each layer or parameter. */
#pragma once

#include "rank/rank.h"

/* One function's walks in one traced stretch of a step. */
struct walker {
    const struct origin *origin; /* of its first line that walks */
    guint stretch;               /* an index into the trace's */
    enum scan_kind evidence;
    guint64 owners, calls, items;
};

/* Returns an array of struct walker, in the order of their stretches. */
GArray *walks_find_walkers(const struct rank *rank);
