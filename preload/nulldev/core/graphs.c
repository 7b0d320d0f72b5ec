#include "nulldev/core/graphs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/torch_symbols.h"
#include "nulldev/core/backlog.h"
#include "nulldev/core/device.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/range_map.h"

struct entry {
    struct null_node node;
    struct entry *next;
    max_align_t bytes[]; /* the node's data, if it was copied */
};

struct null_graph {
    const void *origin; /* the stream that began its capture, until that ends */
    uint64_t number;
    bool is_invalidated;
    unsigned references;
    struct entry *first, *last;
    struct range_map lost, scratch, tensors;
    struct null_graph *next;
};

typedef int32_t current_stream_fn(int32_t device, void **stream);

const char null_lost_memory[] = "a CUDA graph that uses memory which has been freed";

static THREAD_LOCAL struct null_graph *replaying;
static THREAD_LOCAL bool replay_has_failed;

/* No guard against fork: a child cannot use CUDA once its parent has. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct null_graph *graphs;
static uint64_t graphs_made;
static atomic_uint captures;
static struct range_map members; /* captured streams and events, labelled with their graphs */

static struct null_graph *graph_of(const void *handle)
{
    struct range member = range_of(handle, 1, NULL);
    return (struct null_graph *)range_map_first(&members, member.start, member.end).label;
}

bool null_capture_begin(const void *stream)
{
    struct null_graph *graph = null_capture_of(stream) ? NULL : malloc(sizeof *graph);
    if (!graph)
        return false;
    pthread_mutex_lock(&lock);
    *graph = (struct null_graph){
        .origin = stream, .number = ++graphs_made, .references = 1, .next = graphs};
    graphs = graph;
    range_map_set(&members, range_of(stream, 1, graph));
    captures++;
    pthread_mutex_unlock(&lock);
    null_capture_tensors(graph);
    return true;
}

struct null_graph *null_capture_end(const void *stream)
{
    pthread_mutex_lock(&lock);
    struct null_graph *graph = graph_of(stream);
    struct range member = {0};
    while ((member = range_map_first(&members, member.end, UINTPTR_MAX)).label)
        if (member.label == (const char *)graph)
            range_map_set(&members, (struct range){member.start, member.end, NULL});
    graph->origin = NULL;
    captures--;
    pthread_mutex_unlock(&lock);
    if (!graph->is_invalidated)
        return graph;
    null_graph_release(graph);
    return NULL;
}

struct null_graph *null_capture_of(const void *stream)
{
    if (captures == 0)
        return NULL;
    pthread_mutex_lock(&lock);
    struct null_graph *graph = graph_of(stream);
    pthread_mutex_unlock(&lock);
    return graph;
}

bool null_capture_began_on(const void *stream)
{
    const struct null_graph *graph = null_capture_of(stream);
    return graph && graph->origin == stream;
}

struct null_graph *null_latest_capture(void)
{
    if (captures == 0)
        return NULL;
    pthread_mutex_lock(&lock);
    struct null_graph *graph = graphs;
    while (graph && !graph->origin)
        graph = graph->next;
    pthread_mutex_unlock(&lock);
    return graph;
}

struct null_graph *null_current_capture(void)
{
    static current_stream_fn *_Atomic current_stream;
    if (captures == 0)
        return NULL;
    void *stream = NULL;
    bool was_hidden = null_hide_work(true);
    if (!current_stream)
        current_stream = null_find_original(TORCH_CUDA_LIBRARY, TORCH_CURRENT_STREAM);
    bool is_known = current_stream && current_stream(-1, &stream) == 0;
    null_hide_work(was_hidden);
    return is_known ? null_capture_of(stream) : null_latest_capture();
}

bool null_is_capturing(void)
{
    return null_current_capture() != NULL;
}

void null_capture_spoil(const struct null_graph *graph)
{
    pthread_mutex_lock(&lock);
    for (struct null_graph *each = graphs; each; each = each->next)
        if (each->origin && (!graph || each == graph))
            each->is_invalidated = true;
    pthread_mutex_unlock(&lock);
}

void null_event_recorded(const void *event, const void *stream)
{
    if (captures == 0)
        return;
    pthread_mutex_lock(&lock);
    range_map_set(&members, range_of(event, 1, graph_of(stream)));
    pthread_mutex_unlock(&lock);
}

void null_event_awaited(const void *event, const void *stream)
{
    if (captures == 0 || !stream)
        return;
    pthread_mutex_lock(&lock);
    if (!graph_of(stream))
        range_map_set(&members, range_of(stream, 1, graph_of(event)));
    pthread_mutex_unlock(&lock);
}

uint64_t null_graph_number(const struct null_graph *graph)
{
    return graph->number;
}

static struct entry *new_entry(size_t size)
{
    bool was_hidden = null_hide_work(true);
    struct entry *entry = calloc(1, sizeof *entry + size);
    null_hide_work(was_hidden);
    return entry;
}

static void append(struct null_graph *graph, struct entry *entry)
{
    pthread_mutex_lock(&lock);
    if (entry) {
        *(graph->last ? &graph->last->next : &graph->first) = entry;
        graph->last = entry;
    } else {
        graph->is_invalidated = true;
    }
    pthread_mutex_unlock(&lock);
}

bool null_graph_add(struct null_graph *graph, struct null_node node)
{
    struct entry *entry = new_entry(0);
    if (entry)
        entry->node = node;
    append(graph, entry);
    return entry != NULL;
}

void null_graph_add_bytes(struct null_graph *graph, void (*run)(void *), const void *data,
                          size_t size)
{
    struct entry *entry = new_entry(size);
    if (entry)
        entry->node = (struct null_node){run, NULL, memcpy(entry->bytes, data, size)};
    append(graph, entry);
}

bool null_graph_defer(void (*run)(void *), void (*release)(void *), void *data)
{
    struct null_graph *graph = null_current_capture();
    return graph && null_graph_add(graph, (struct null_node){run, release, data});
}

static void run_nodes(void *graph)
{
    struct null_graph *parent = replaying;
    replaying = graph;
    for (const struct entry *entry = replaying->first; entry; entry = entry->next)
        if (entry->node.run)
            entry->node.run(entry->node.data);
    replaying = parent;
}

static void release_child(void *graph)
{
    null_graph_release(graph);
}

/* The nodes after one that failed still run, since other ranks may be waiting for them. */
static bool replay(struct null_graph *graph)
{
    bool was_hidden = null_hide_work(true);
    replay_has_failed = false;
    run_nodes(null_graph_retain(graph));
    null_hide_work(was_hidden);
    null_graph_release(graph);
    return !replay_has_failed;
}

bool null_graph_launch(struct null_graph *graph, const void *stream)
{
    null_backlog_add(stream);
    struct null_graph *parent = null_capture_of(stream);
    if (!parent)
        return null_drops_writes() || replay(graph);
    if (!null_current_operation() &&
        null_graph_add(parent, (struct null_node){run_nodes, release_child, graph}))
        null_graph_retain(graph);
    return true;
}

void null_replay_fail(const char *reason)
{
    if (!replay_has_failed)
        fprintf(stderr, "stalltrace: a CUDA graph's replay failed, at %s\n", reason);
    replay_has_failed = true;
}

static struct range first_in(const struct range_map *map, uintptr_t start, uintptr_t end)
{
    pthread_mutex_lock(&lock);
    struct range part = range_map_first(map, start, end);
    pthread_mutex_unlock(&lock);
    return part;
}

bool null_replay_has_lost(const void *start, size_t size)
{
    struct range range = range_of(start, size, NULL);
    return replaying && first_in(&replaying->lost, range.start, range.end).label;
}

struct range_map *null_replay_tensors(void)
{
    return replaying ? &replaying->tensors : NULL;
}

void null_replay_visit_scratch(void *start, size_t size, void (*visit)(void *, size_t))
{
    struct range within = range_of(start, size, NULL);
    struct range part = {.end = within.start};
    while ((part = first_in(&replaying->scratch, part.end, within.end)).label)
        visit((void *)part.start, part.end - part.start);
}

void null_graph_add_scratch(struct null_graph *graph, const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    range_map_set(&graph->scratch, range_of(start, size, "scratch"));
    pthread_mutex_unlock(&lock);
}

void null_graphs_lose_memory(const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    for (struct null_graph *graph = graphs; graph; graph = graph->next)
        range_map_set(&graph->lost, range_of(start, size, null_lost_memory));
    pthread_mutex_unlock(&lock);
}

void null_graphs_gain_memory(const void *start, size_t size)
{
    if (captures == 0)
        return;
    pthread_mutex_lock(&lock);
    for (struct null_graph *graph = graphs; graph; graph = graph->next)
        if (graph->origin)
            range_map_set(&graph->lost, range_of(start, size, NULL));
    pthread_mutex_unlock(&lock);
}

struct null_graph *null_graph_retain(struct null_graph *graph)
{
    pthread_mutex_lock(&lock);
    graph->references++;
    pthread_mutex_unlock(&lock);
    return graph;
}

static void destroy(struct null_graph *graph)
{
    for (struct entry *entry = graph->first, *next; entry; entry = next) {
        next = entry->next;
        if (entry->node.release)
            entry->node.release(entry->node.data);
        free(entry);
    }
    range_map_clear(&graph->lost);
    range_map_clear(&graph->scratch);
    range_map_clear(&graph->tensors);
    free(graph);
}

void null_graph_release(struct null_graph *graph)
{
    pthread_mutex_lock(&lock);
    bool is_last = --graph->references == 0;
    if (is_last) {
        struct null_graph **link = &graphs;
        while (*link != graph)
            link = &(*link)->next;
        *link = graph->next;
    }
    pthread_mutex_unlock(&lock);
    if (is_last)
        destroy(graph);
}
