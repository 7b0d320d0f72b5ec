/* Native stacks with frames of any kind, at a hundred times the cost of unwinder_walk. These call
 * the loader: hold no lock. */
#pragma once

#include "stack/unwinder.h"

/* Call early: the first unusual frame may be a signal handler's, where loading is not safe. */
void libunwind_load(void);

/* False if libunwind is missing. */
bool libunwind_walk(frame_visitor *visit, void *data);
