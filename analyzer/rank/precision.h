/* The floating-point type that a job computes in. */
#pragma once

#include "rank/rank.h"

/* "float32" or the like, from a job record's set of types. NULL if it has no float. Mixed precision
 * keeps norms and losses in a wide type, so the narrowest type is what shows it. */
const char *narrowest_float(guint64 types);

/* The narrowest in any of the rank's backward passes, or NULL. */
const char *rank_precision(const struct rank *rank);
