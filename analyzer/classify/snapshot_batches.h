#pragma once

#include "classify/origin.h"

/* For a timeline from a memory snapshot, after classify_timeline: makes its input batches DATA. */
void classify_snapshot_batches(Classifier *classifier, Timeline *timeline);
