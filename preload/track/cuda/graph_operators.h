/* The operators that one CUDA graph captured, as the records that a replay writes again. Callers
 * hold the one lock of all graphs, and are inside the recorder. */
#pragma once

#include <stddef.h>

#include "format/trace_operators.h"

/* Zero it to start. */
struct graph_operators {
    char *entries;
    size_t size, capacity;
    bool is_dropped; /* there was no room for all of them, so none is kept */
};

/* The call ended after `position` of the graph's events. Positions never fall. */
void graph_operators_add(struct graph_operators *kept, size_t position,
                         const struct operator_record *record);

/* Adds those of a graph whose events follow the first `position`. */
void graph_operators_append(struct graph_operators *kept, size_t position,
                            const struct graph_operators *more);

void graph_operators_clear(struct graph_operators *kept);

/* Writes those that ended after exactly `position` events, as calls of this thread. `*cursor`
 * starts at 0, and each position is passed in turn. */
void graph_operators_write(const struct graph_operators *kept, size_t position, size_t *cursor);
