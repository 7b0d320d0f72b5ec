/* The highest use of device memory in a job, and what was live then. */
#pragma once

#include "model/memory.h"
#include "rank/rank.h"

/* The live blocks that one operation allocated at one line. */
struct memory_site {
    const struct origin *origin;
    guint64 bytes;
    guint64 largest_block;
    guint blocks;
    guint steps; /* that they come from */
    guint last_step;
};

/* Zero it to start. */
struct memory_peak {
    struct pool_peak peak;
    int rank;    /* -1 without a launcher */
    guint steps; /* of that rank */

    /* The fullest moment of an examined step, which may be below the peak. */
    guint64 examined_bytes;
    guint examined_step;
    guint64 unattributed_bytes; /* live then, but from an unexamined step, or with no stack */
    guint64 categories[MAX_CATEGORIES];
    GArray *sites; /* struct memory_site, largest first; NULL if there is no peak */
};

/* Keeps the rank with the highest peak. TRUE if this rank has raised it. */
gboolean memory_peak_add_rank(struct memory_peak *peak, const struct rank *rank);
void memory_peak_clear(struct memory_peak *peak);

/* Whether two origins are one site. It suits a GHashTable. */
gboolean memory_same_site(const void *left, const void *right);

/* Groups allocation events, which are in order, into an array of struct memory_site. */
GArray *memory_sites(const GPtrArray *blocks);
