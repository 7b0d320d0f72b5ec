/* Adds what one rank did to the job's tables, figures and charts. */
#pragma once

#include "job/analysis.h"

/* `findings` are the rank's own. It prices them, and adds them to the analysis. Returns the rank's
 * counts per step. */
struct counters totals_add_rank(Analysis *analysis, const struct rank *rank, GArray *findings);

/* Once all ranks are there. `rank_counters` is an array of struct rank_counters. */
void totals_settle(Analysis *analysis, const GArray *rank_counters);
