/* Counts the walks of one traced stretch: see trace_walks.h. One thread calls these at a time, with
 * the GIL, inside the recorder. */
#pragma once

#include "track/tracing/tracer.h"

/* Forgets the last stretch. */
void walks_begin(void);

/* False if the tracer has lost its place, and can follow no more. */
bool walks_follow(const void *object, enum python_event event);

/* Whether some walk has been made by several owners so far. */
bool walks_any_is_repeated(void);

/* Writes those walks. */
void walks_end(void);
