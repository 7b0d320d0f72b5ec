/* Which CUDA graphs hold a backward pass or an optimizer call. PyTorch's own hook points are silent
 * when such a graph is replayed. Any thread, inside the recorder. Graphs are opaque handles. */
#pragma once

#include <stdbool.h>

enum graph_part {
    GRAPH_BACKWARD,
    GRAPH_OPTIMIZER,
    GRAPH_PART_COUNT
};

/* Adds it to the capture that is in progress. False if there is none. */
bool graphs_capture(enum graph_part part);

/* NULL for a capture that failed. */
void graphs_captured(const void *graph);
void graphs_instantiated(const void *executable, const void *graph);

bool graphs_holds(const void *graph, enum graph_part part);

void graphs_reset_after_fork(void);
