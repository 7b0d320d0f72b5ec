/* Stream capture and graphs, which the runtime and the driver share. Thread-safe.
 *
 * A graph keeps no nodes, only what its work would write. Streams and events are opaque handles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct null_graph;

/* False if the stream is already being captured, or the host is out of memory. */
bool null_capture_begin(const void *stream);

/* The graph, or NULL if the capture was invalidated. The stream must be the one that began it. */
struct null_graph *null_capture_end(const void *stream);

/* The graph that work on this stream goes into instead of running, or NULL. */
struct null_graph *null_capture_of(const void *stream);
bool null_capture_began_on(const void *stream);

/* Invalidates a capture, after a call that capture forbids. NULL means every capture in
 * progress. */
void null_capture_spoil(const struct null_graph *graph);

/* A stream that waits for a captured event joins the capture. */
void null_event_recorded(const void *event, const void *stream);
void null_event_awaited(const void *event, const void *stream);

/* No other graph has it, even once this one is gone. */
uint64_t null_graph_number(const struct null_graph *graph);

void null_graph_add_write(struct null_graph *graph, const void *start, size_t size);

/* Host memory has no marks, so a replay really makes these copies, after everything else. */
bool null_graph_add_download(struct null_graph *graph, void *to, const void *from, size_t size);

/* Has `release` called, with no lock held, once the graph's last reference is gone. */
bool null_graph_add_cleanup(struct null_graph *graph, void (*release)(void *), void *data);

/* Replays it, or adds its work to the stream's capture. */
bool null_graph_launch(struct null_graph *graph, const void *stream);

/* An executable graph is another reference to the same graph. */
struct null_graph *null_graph_retain(struct null_graph *graph);
void null_graph_release(struct null_graph *graph);

/* Removes freed memory from every graph, since its addresses may be reused. */
void null_graphs_forget(const void *start, size_t size);
