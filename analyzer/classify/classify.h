#pragma once

#include "classify/origin.h"

/* Gives every event of the timeline its origin. */
void classify_timeline(Classifier *classifier, Timeline *timeline);
