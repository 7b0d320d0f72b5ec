#pragma once

#include "classify/origin.h"

/* Calls that tune a kernel or capture a graph belong to warm-up, whenever they come, and are
 * exempt. This takes the exemption from what a graph replays, and from tuning that never ends. */
void classify_tuning(Classifier *classifier, Timeline *timeline);
