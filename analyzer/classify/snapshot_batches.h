#pragma once

#include "classify/origin.h"

/* For a timeline from a memory snapshot: makes its input batches DATA. It asserts that
 * classify_timeline has given the events their origins. */
void classify_snapshot_batches(Classifier *classifier, Timeline *timeline);
