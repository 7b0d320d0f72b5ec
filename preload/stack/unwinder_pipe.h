/* libunwind learns whether an address can be read by writing from it into a pipe, whose two
 * descriptors it keeps for good. Once a job had closed those, it would read from, write into and
 * close whichever files got their numbers. */
#pragma once

#include <stdbool.h>

/* Gives the libunwind that holds `function` a pipe that takes no descriptor. Call it before the
 * first unwind. False if it cannot be done. It calls the loader: hold no lock. */
bool unwinder_pipe_replace(const void *function);
