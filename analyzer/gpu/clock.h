/* The GPU's times come from a clock of its own, and some are wrong. This moves them onto the host's
 * clock, and sets aside those that cannot be true. */
#pragma once

#include "rank/rank.h"

struct checked_work {
    GArray *records;  /* struct gpu_work_record: those that can be believed, on the host's clock */
    GArray *lost_ns;  /* guint64: when each of the others was queued */
    guint impossible; /* of those, the ones that came with times */
    gint64 shift_ns;  /* the largest that was added to any times */
};

/* `windows` and `step_ends` are in order. The caller frees both arrays. */
struct checked_work gpu_clock_check(const struct rank *rank, const GArray *windows,
                                    const GArray *step_ends);
