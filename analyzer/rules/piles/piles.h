/* Finds the stacks whose things pile up on the host: see trace_piles.h. */
#pragma once

#include "rank/rank.h"

/* What the stacks of one line add, and never let go of. */
struct pile_site {
    const struct origin *origin; /* of its latest stack in the step */
    double count, bytes;         /* per step */
    guint order;                 /* it is higher for a line that comes later in the step */
};

typedef struct pile {
    /* struct pile_site. It is empty unless the whole pile keeps growing to the end of the run. */
    GArray *sites;
    guint steps;     /* the steady ones in which it was seen to do so */
    guint rises;     /* those of them that end with more than the one before */
    guint all_rises; /* in the whole run. Steps after the recorder ran out of room count as such. */
    const struct origin *once_rose; /* a stack that added for a while, kept or not; or NULL */
} Pile;

Pile pile_find(const struct rank *rank, enum pile_kind kind);
void pile_clear(Pile *pile);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pile, pile_clear)

static inline struct pile_site *pile_site_at(const Pile *pile, guint index)
{
    return &g_array_index(pile->sites, struct pile_site, index);
}

/* The site on the origin's line, or NULL. */
struct pile_site *pile_site_on_line(const Pile *pile, const struct origin *origin);
