/* --step-at NAME: a step ends when a Python function or an NVTX range of that name does.
 * Both are set up once, before main. */
#pragma once

void step_at_watch_python(void);
void step_at_watch_nvtx(void);
