/* Whether one rank is later than another by more than chance explains. Only durations are compared,
 * since hosts' clocks differ. */
#pragma once

#include <stdbool.h>

#include "rules/stragglers/pace.h"

struct lateness {
    const struct pace *pace;
    const struct delay *delay; /* that has most of the excess, or NULL */
    enum host_part part;       /* that has the most of it */
    double excess_ns;          /* over the peer, in the whole run */
    double longest_ns;         /* in one step */
    guint steps;               /* that are late */
    guint compared_steps;
    guint first_step; /* from 0 */
    bool is_late[MAX_STRETCHES];
};

/* FALSE if the rank is not late, or if `peer` does not wait for it. */
gboolean lateness_find(const struct pace *pace, const struct pace *peer, struct lateness *found);

/* How much longer than the late rank another waits, in the whole run. It is 0 unless that accounts
 * for the excess. */
double lateness_wait_ns(const struct lateness *lateness, const struct pace *other);
