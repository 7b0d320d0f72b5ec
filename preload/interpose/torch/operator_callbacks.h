/* Has PyTorch report its operators, through the callbacks that its profiler uses. They are in place
 * only while the schedule wants them, so other steps pay nothing. */
#pragma once

/* Call it inside the recorder, once the job has a CUDA tensor. Later calls do nothing. */
void operator_callbacks_attach(void);
