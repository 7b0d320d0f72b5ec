/* --count: the calls of the Python functions that the user named. */
#pragma once

#include <stdbool.h>

#include "python/python_layout.h"

/* Call once, when Python starts to report calls. Until then nothing is counted. */
void counted_calls_begin(const struct python_layout *layout);
bool counted_calls_began(void);

/* A function starts, on any thread. Returns whether it is one of those named. */
bool counted_calls_add(const char *code);

/* Inside the recorder. */
void counted_calls_write_tallies(void);

void counted_calls_reset_after_fork(void);
