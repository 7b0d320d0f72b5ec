/* Where a job's traces came from, and what those that were imported cannot tell. */
#pragma once

#include "detect/finding.h"
#include "rank/notices.h"
#include "tables/counters.h"

enum source_kind {
    SOURCE_RECORDER = 1 << 0,
    SOURCE_PROFILE = 1 << 1,
    SOURCE_SNAPSHOT = 1 << 2,
};

struct sources {
    guint kinds;
    guint32 in_any, not_in_all; /* enum profile_flag, of the profiles */
    guint32 rules_not_run;      /* on some rank: a bit for each row of `detectors` */
};

/* Also marks the counts that the rank's source does not have. */
void sources_add_rank(struct sources *sources, const struct rank *rank, struct counts *counts);

/* Removes the rank's findings, from `first` on, that rest on a sync not being in its profile. */
void sources_drop_guesses(const Trace *trace, GArray *findings, guint first);

void sources_add_notices(const struct sources *sources, GPtrArray *notices);

gboolean sources_ran_rule(const struct sources *sources, const struct rule *rule);

/* "recorder", "profile", "snapshot" or "mixed". */
const char *sources_name(const struct sources *sources);

/* The same for people, with what decides how places are named. NULL for the recorder. */
const char *sources_description(const struct sources *sources);
