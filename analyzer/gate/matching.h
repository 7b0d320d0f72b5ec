/* Matches one rank's new sites with its old ones, to find what is really new. An old site explains
 * at most as much as it had, and only in new sites of the same cause. So a wait that was removed
 * cannot excuse an unrelated one, and is never counted twice. */
#pragma once

#include "gate/digest.h"

/* A site of either run, with what the matching found out about it. */
struct site_match {
    const struct gate_site *site;
    struct site_match *partner; /* the same finding in the other run, or NULL */

    /* Of an old site, how much more it can explain. Of a new one, how much is not explained. */
    struct amount unmatched;

    /* Only for an old site. */
    struct amount lost_stalls; /* stalls that it no longer has, though its waits remain */
    gboolean has_fallen;       /* it is gone, or clearly smaller */

    /* Only for a new site. */
    gboolean has_old_cause;
    const struct gate_site *remains_of; /* a larger old site whose fix left this one, or NULL */
};

/* Look-ups in one run's digest. The keys are interned strings. */
struct run_index {
    GHashTable *lines_by_function; /* how many of the digest's lines each function has */
    GHashTable *followed_codes;    /* the set of every site's `follows` */
};

typedef struct matching {
    const Digest *before, *now;
    struct run_index before_index, now_index;
    int rank;
    GArray *old_sites, *new_sites; /* struct site_match, in the order of sites_compare */
} Matching;

/* It borrows the digests, and has no sites until a rank is matched. */
Matching *matching_new(const Digest *before, const Digest *now);
void matching_free(Matching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matching, matching_free)

/* Replaces the sites with those of this rank, and matches them. */
void matching_match_rank(Matching *matching, int rank);

/* The ways in which a new site can be related to an old one. causes.c explains each. */
typedef gboolean relation(const Matching *matching, const struct gate_site *old,
                          const struct gate_site *now);
relation is_edited, is_moved, shares_stall, may_remain_of;
