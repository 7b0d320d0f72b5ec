/* Runs the detectors that select events over one process. */
#pragma once

#include "detect/finding.h"
#include "rank/steady.h"

/* Appends a struct finding for each site that fires after set-up, to `unlisted` if only the gate
 * needs it. Steady steps are known only once the sites are, since warm-up lasts until the start-up
 * sites have stopped; they are returned. */
struct steady sites_detect(Timeline *timeline, GArray *findings, GArray *unlisted);
