/* Finds what is amiss with a job's traces themselves. */
#pragma once

#include "model/roster.h"
#include "rank/notices.h"
#include "rank/steady.h"

/* Ranks that are missing or superseded, and those in `unfinished`, an array of int. */
void notices_for_job(GPtrArray *notices, const Roster *roster, GArray *unfinished,
                     gboolean is_profile);

/* Says which files are only named like traces. */
void notices_for_directory(GPtrArray *notices, const char *directory);

/* Saves the names if `saves` is set, and says which could not be found or saved. Do not save those
 * of a running job: they could replace the better ones that `run` saves when it ends. */
void notices_for_names(GPtrArray *notices, const Names *names, gboolean saves);

/* These two are for a process whose work is reported: how its trace ends, then its gaps and its
 * failed calls. */
void notices_for_ending(GPtrArray *notices, const Trace *trace);
void notices_for_rank(GPtrArray *notices, const Trace *trace, const Timeline *timeline);

/* For a process with no recorded work, in a job where others have some. */
void notices_for_bystander(GPtrArray *notices, const Trace *trace);

void notices_for_steps(GPtrArray *notices, const Trace *trace, const struct steady *steady);
