/* Finds where a DataLoader is asked for a batch, and where it starts its workers. Any thread may
 * call these. */
#pragma once

#include "python/python_api.h"

/* Outside the recorder. `range` is the object that holds the at::RecordFunction. */
void loader_calls_begin_range(const char *name, const void *range);
void loader_calls_end_range(const void *range);

/* Outside the recorder. A start that raised an exception has no end of its own. */
void loader_calls_drop_failed_start(void);

/* Inside the recorder, as for bindings_replace. */
void loader_calls_watch_bindings(struct python_method *methods);

void loader_calls_reset_after_fork(void);
