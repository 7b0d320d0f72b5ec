/* Sets one rank's new sites against its old ones. An old site covers as much as it had, for new
 * sites of the same cause and for no others. */
#pragma once

#include "gate/digest.h"

struct account {
    const struct gate_site *site;
    struct account *partner; /* the same finding in the other run, or NULL */
    struct amount left;      /* old: what it can still cover. New: what is not covered. */
    struct amount stalls;    /* old: those that it lost, if its frequency is all of its waits */
    gboolean has_fallen;     /* old: clearly less of it is left */
    gboolean is_known;       /* new: its cause is an old one */
    const struct gate_site *remains_of; /* new: a larger one that was fixed, or NULL */
};

struct ledger {
    const Digest *before, *now;
    int rank;
    GArray *old, *fresh; /* struct account, in the order of sites_compare */
};

/* Only the accounts' sites need be set. */
void ledger_settle(const struct ledger *ledger);

/* causes.c tells how a new site is related to an old one. */
typedef gboolean relation(const struct ledger *ledger, const struct gate_site *old,
                          const struct gate_site *now);
relation is_edited, is_moved, shares_stall, may_remain_of;
