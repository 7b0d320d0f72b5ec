/* Takes one sample of the training thread, and decides how much of its stack matters. */
#pragma once

#include "track/host/samples.h"

/* On the training thread, as a step begins. It makes that the thread to sample. */
void sample_taking_follow_thread(const struct python_runtime *python);

/* On the sampler's thread. `sample` has its times, and gets the rest. False if there is none to
 * keep: the thread is not running, is in the model, or cannot be read. */
bool sample_take(struct sample *sample);

/* Hands on the sample that was just taken, with its stack. */
void sample_keep(struct sample sample);
