/* Compares and prints a count per step, which may vary from step to step. */
#pragma once

#include "base/sample.h"

enum unit {
    UNIT_CALLS,
    UNIT_BYTES,
    UNIT_MILLISECONDS,
};

/* A count may rise by `share` times the baseline's value, plus `amount`. */
struct tolerance {
    double share, amount;
};

/* 1 if `now` is above `before` by more than the tolerance, -1 if it is below, else 0. */
int spread_compare(struct spread before, struct spread now, struct tolerance tolerance);

/* Both are interned. The first gives "3" or "1.5 KB". The second adds the range of a count that
 * varies: "7 (5 to 9)". */
const char *unit_text(enum unit unit, double value);
const char *spread_text(enum unit unit, struct spread spread);
