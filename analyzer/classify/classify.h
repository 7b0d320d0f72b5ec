#pragma once

#include "classify/origin.h"

/* Gives every event of the timeline its origin and its wait, and finds the input batch. */
void classify_timeline(Classifier *classifier, Timeline *timeline, gboolean is_snapshot);
