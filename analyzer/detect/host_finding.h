/* What the rules about the training thread's time share. They set `count_varies`. */
#pragma once

#include "detect/rule.h"
#include "rank/host_sites.h"

/* A busy machine makes any call take a few milliseconds now and then. It does not do so on a
 * schedule, nor for long. */
enum {
    SHORTEST_STALL_NS = 3 * 1000 * 1000,
    LONG_STALL_NS = 100 * 1000 * 1000,
    LEAST_REPEATS = 3,
};

/* The number of steps from one stall to the next, if that holds for most of the run. Otherwise 0.
 */
guint host_site_period(const struct host_site *site, const struct steady *steady);

/* A finding with the site's figures, at the line of its longest span. It `is_timed`. It is a note
 * if it takes under 1% of the step, or if a GPU that has a backlog hides it. */
struct finding host_finding_new(const struct rule *rule, const struct rank *rank,
                                const struct host_means *means, const struct host_site *site);
