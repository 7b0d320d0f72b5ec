/* Tells from its stack what each span of the training thread waits for, and at which line. */
#pragma once

#include "classify/origin.h"

void classify_host_spans(Classifier *classifier, Timeline *timeline);
