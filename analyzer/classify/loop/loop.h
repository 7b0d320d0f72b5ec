/* Names the parts of a training loop that no frame gives a category: the loss, evaluation,
 * checkpoints and weight averaging. */
#pragma once

#include "classify/origin.h"

/* Call it after classify_timeline. It changes an origin's `category`, and leaves its
 * `base_category`. */
void classify_loop(Classifier *classifier, Timeline *timeline);
