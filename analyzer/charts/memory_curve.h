/* Device memory by category through one step: the one that holds the fullest examined moment. */
#pragma once

#include "tables/memory_peak.h"

enum {
    MOST_MOMENTS = 400
};

/* Just after an allocation. */
struct moment {
    guint64 bytes; /* it exceeds the categories by what unexamined steps allocated */
    guint64 categories[MAX_CATEGORIES];
    const struct origin *origin; /* of that allocation */
};

/* Zero it to start. With more allocations than moments, each moment stands for several in a row,
 * and is the fullest of them. */
struct memory_curve {
    guint allocations, count;
    struct moment moments[MOST_MOMENTS];
};

/* Replaces the curve. `timeline` is that of the rank which has the peak. */
void memory_curve_fill(struct memory_curve *curve, const struct memory_peak *peak,
                       const Timeline *timeline);
