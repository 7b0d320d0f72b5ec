/* The events and streams that the calling thread has just asked about. Inside the recorder.
 *
 * "Just" lasts until the thread makes a CUDA call that is neither a query nor a sync. What it does
 * in that time may hang on the answers, and so on how far the GPU is behind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void polls_note(uintptr_t handle, bool is_done);
void polls_forget(void);

/* The answer is left out of this: a sync that follows either answer must look the same in every
 * run, and after "done" it does not wait. */
bool polls_asked_about(uintptr_t handle);

bool polls_found_gpu_busy(void);
