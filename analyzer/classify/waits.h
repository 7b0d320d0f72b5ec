/* Finds the events at which a thread waits for the GPU. */
#pragma once

#include "model/timeline.h"

/* Fills in each event's `wait`. It asserts that the events have their origins. */
void classify_waits(Timeline *timeline);
