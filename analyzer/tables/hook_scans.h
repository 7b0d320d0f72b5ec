/* Finds, in one traced backward pass, the functions that repeat work in each of a hook's many
 * invocations, where that work is as long as the list of hooks or of parameters. */
#pragma once

#include "rank/rank.h"

/* A function that is held responsible for a scan, which is work that it repeats over many items. */
struct culprit {
    const struct hook_call *call;
    enum scan_kind evidence;
    guint64 items; /* in all traced invocations */
    guint line;
};

/* Whether the summary is a hook's tally with enough traced invocations to go by. */
gboolean hook_scans_were_traced(const struct summary *summary);

/* `index` is that of such a summary. Returns an array of struct culprit. */
GArray *hook_scans_find_culprits(const struct rank *rank, guint index);
