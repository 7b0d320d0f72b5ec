/* Stream capture and graphs, which the runtime and the driver share. Thread-safe.
 *
 * A graph is a list of host functions, its nodes. A replay calls them in the order of their
 * capture, which is an order that a GPU could take. Streams and events are opaque handles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct null_graph;
struct range_map;

/* False if the stream is already being captured, or the host is out of memory. */
bool null_capture_begin(const void *stream);

/* The graph, or NULL if the capture was invalidated. The stream must be the one that began it. */
struct null_graph *null_capture_end(const void *stream);

/* The graph that work on this stream goes into instead of running, or NULL. */
struct null_graph *null_capture_of(const void *stream);
bool null_capture_began_on(const void *stream);

/* The same for PyTorch's current stream. Without PyTorch, it is the latest capture. */
struct null_graph *null_current_capture(void);

/* Of the captures in progress on any stream, the one that began last, or NULL. */
struct null_graph *null_latest_capture(void);

/* Invalidates a capture, after a call that capture forbids. NULL means every capture in
 * progress. */
void null_capture_spoil(const struct null_graph *graph);

/* A stream that waits for a captured event joins the capture. */
void null_event_recorded(const void *event, const void *stream);
void null_event_awaited(const void *event, const void *stream);

/* No other graph has it, even once this one is gone. */
uint64_t null_graph_number(const struct null_graph *graph);

/* Either function may be NULL. They are called with no lock held. */
struct null_node {
    void (*run)(void *);     /* by each replay, hidden from the recorder */
    void (*release)(void *); /* once the graph's last reference is gone */
    void *data;
};

/* False if the host is out of memory. That invalidates the capture, and releases nothing. */
bool null_graph_add(struct null_graph *graph, struct null_node node);

/* The same, for a node whose data is a copy of these bytes. */
void null_graph_add_bytes(struct null_graph *graph, void (*run)(void *), const void *data,
                          size_t size);

/* Replays it, or adds it to the stream's capture. False if a node failed. */
bool null_graph_launch(struct null_graph *graph, const void *stream);

/* An executable graph is another reference to the same graph. */
struct null_graph *null_graph_retain(struct null_graph *graph);
void null_graph_release(struct null_graph *graph);

/* Memory was given back to the system, so no graph may touch it. Or it was taken from the system,
 * so a capture in progress may use it. */
void null_graphs_lose_memory(const void *start, size_t size);
void null_graphs_gain_memory(const void *start, size_t size);

/* A tensor was freed during the capture, so its memory has nothing to keep for the next replay. */
void null_graph_add_scratch(struct null_graph *graph, const void *start, size_t size);

/* For a node: the tensors that there were at its place in the capture. NULL outside a replay.
 * tensors.c keeps this map, under its own lock. */
struct range_map *null_replay_tensors(void);

/* For a node: calls `visit` for each part of the range that is its graph's scratch memory. */
void null_replay_visit_scratch(void *start, size_t size, void (*visit)(void *, size_t));
