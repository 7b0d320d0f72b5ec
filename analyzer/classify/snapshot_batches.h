#pragma once

#include "classify/origin.h"

/* The part of classify_timeline that makes a memory snapshot's input batches DATA. */
void classify_snapshot_batches(Classifier *classifier, Timeline *timeline);
