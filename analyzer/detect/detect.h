/* Runs rules over a job, one rank at a time. */
#pragma once

#include "detect/rule.h"

typedef struct detection Detection;

/* `rules` ends with NULL. Where two findings cost the same, the earlier rule's is listed first. */
Detection *detection_new(const struct rule *const *rules, Classifier *classifier);

/* Returns the rank's findings: a new array of struct finding. The sites that fire decide where
 * warm-up ends, so this is also what gives the rank its steady steps and its GPU activity.
 * Free those with detection_leave_rank. */
GArray *detection_enter_rank(Detection *detection, struct rank *rank);
void detection_leave_rank(struct rank *rank);

/* Appends what only all ranks together show, and frees the detection. */
void detection_finish(Detection *detection, GArray *findings);
