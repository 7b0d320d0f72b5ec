/* Where a job's traces came from, and what those that were imported cannot tell. */
#pragma once

#include "detect/rule.h"

enum source_kind {
    SOURCE_RECORDER = 1 << 0,
    SOURCE_PROFILE = 1 << 1,
    SOURCE_SNAPSHOT = 1 << 2,
};

struct sources {
    guint kinds;
    guint32 in_any, not_in_all; /* enum profile_flag, of the profiles */
    guint lacks;                /* enum evidence, on some rank */
    guint fewest_steps;         /* steady ones, of an imported rank */
};

void sources_add_rank(struct sources *sources, const struct rank *rank);

void sources_add_notices(const struct sources *sources, GPtrArray *notices);

/* Whether every rank had all that the rule needs. */
gboolean sources_ran_rule(const struct sources *sources, const struct rule *rule);

/* "recorder", "profile", "snapshot" or "mixed". */
const char *sources_name(const struct sources *sources);

/* The same for people. For a profile it says what stacks there are, which decides how places are
 * named. NULL for the recorder. */
const char *sources_description(const struct sources *sources);
