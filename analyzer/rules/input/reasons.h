/* Why a line waits for input. Each gives a finding its subject, message and fix. */
#pragma once

#include "rules/input/feeds.h"

void explain_no_workers(struct finding *finding, const struct feed *feed, gboolean has_gpu);
void explain_few_workers(struct finding *finding, const struct feed *feed, gboolean has_gpu);
void explain_receiving(struct finding *finding);
void explain_iterator(struct finding *finding, const struct feed *feed);

/* Adds to what the finding says already, if it has a subject. */
void explain_restarts(struct finding *finding, const struct feed *feed);
