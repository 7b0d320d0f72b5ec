/* The calls of the functions that were named with --count. */
#pragma once

#include "rank/rank.h"

struct counted_calls {
    const char *name; /* interned */
    /* The worst rank's. With no steady steps, they cover the whole run. */
    double per_step;
    struct spread spread; /* of that, over steady steps */
    guint64 per_backward; /* the median, of calls that are made during a pass */
    guint64 total;        /* summed over ranks */
    gboolean is_missing;  /* some may not have been heard */
};

/* An array of struct counted_calls. */
GArray *counted_calls_new(void);
void counted_calls_add_rank(GArray *all, const struct rank *rank);

/* Points out names that matched nothing. */
void counted_calls_add_notices(const GArray *all, GPtrArray *notices);

/* In any letter case. NULL if that function was not counted, or calls may have been missed. */
const struct counted_calls *counted_calls_named(const GArray *all, const char *name);
