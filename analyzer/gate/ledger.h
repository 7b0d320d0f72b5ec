/* Sets one rank's new sites against its old ones. Each old site covers as much as it had, for new
 * sites of the same cause and for no others. */
#pragma once

#include "gate/causes.h"

struct amount {
    double usual; /* in each step */
    double total; /* in the whole of the new run */
};

struct account {
    const struct gate_site *site;
    struct account *partner; /* the same finding in the other run, or NULL */
    struct amount left;      /* old: what it can still cover. New: what is not covered. */
    gboolean has_fallen;     /* old: clearly less of it is left */

    /* The rest are a new site's. */
    const struct gate_site *remains_of; /* a larger one that was fixed, or NULL */
    gboolean is_known;                  /* its cause is an old one */
    gboolean is_unreached;              /* a part of it comes after the old run's end */
};

/* Both are arrays of struct account, in the order of sites_compare, with only `site` set. */
void ledger_settle(struct runs runs, guint rank, GArray *old, GArray *new);
