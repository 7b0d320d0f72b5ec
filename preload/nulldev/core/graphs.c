#include "nulldev/core/graphs.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "nulldev/core/backlog.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/core/range_map.h"
#include "nulldev/core/transfers.h"

struct download {
    void *to;
    const void *from; /* NULL if that was memory which the graph itself allocates and frees */
    size_t size;
    struct download *next;
};

struct cleanup {
    void (*release)(void *);
    void *data;
    struct cleanup *next;
};

struct deferred {
    void (*run)(void *);
    void *data;
    struct deferred *next;
};

struct null_graph {
    struct deferred *deferred;
    const void *origin; /* the stream that began its capture, until that ends */
    uint64_t number;
    bool is_invalidated;
    unsigned references;
    struct range_map writes;
    struct download *downloads;
    struct cleanup *cleanups;
    struct null_graph *next;
};

static const char replay_cause[] = "a CUDA graph, whose replays compute nothing";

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

bool null_is_capturing(void)
{
    return captures > 0;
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
    if (!null_is_capturing())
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
    if (!null_is_capturing())
        return;
    pthread_mutex_lock(&lock);
    range_map_set(&members, range_of(event, 1, graph_of(stream)));
    pthread_mutex_unlock(&lock);
}

void null_event_awaited(const void *event, const void *stream)
{
    if (!null_is_capturing() || !stream)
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

void null_graph_add_write(struct null_graph *graph, const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    range_map_set(&graph->writes, range_of(start, size, replay_cause));
    pthread_mutex_unlock(&lock);
}

/* The hook does not know an operation's stream, so the write is added to every graph that is being
 * captured. */
void null_graph_will_write(const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    for (struct null_graph *graph = graphs; graph; graph = graph->next)
        if (graph->origin)
            range_map_set(&graph->writes, range_of(start, size, replay_cause));
    pthread_mutex_unlock(&lock);
}

static bool append_download(struct null_graph *graph, struct download download)
{
    struct download **last = &graph->downloads;
    while (*last)
        last = &(*last)->next;
    download.next = NULL;
    *last = malloc(sizeof download);
    if (*last)
        **last = download;
    return *last != NULL;
}

bool null_graph_add_download(struct null_graph *graph, void *to, const void *from, size_t size)
{
    pthread_mutex_lock(&lock);
    bool added = append_download(graph, (struct download){to, from, size, NULL});
    pthread_mutex_unlock(&lock);
    return added;
}

bool null_graph_defer(void (*run)(void *), void (*release)(void *), void *data)
{
    pthread_mutex_lock(&lock);
    struct null_graph *graph = graphs;
    while (graph && !graph->origin)
        graph = graph->next;
    pthread_mutex_unlock(&lock);
    struct deferred *work = graph ? malloc(sizeof *work) : NULL;
    if (!work)
        return false;
    *work = (struct deferred){run, data, NULL};
    struct deferred **last = &graph->deferred;
    while (*last)
        last = &(*last)->next;
    *last = work;
    return null_graph_add_cleanup(graph, free, work) &&
           null_graph_add_cleanup(graph, release, data);
}

static bool add_child(struct null_graph *parent, const struct null_graph *child)
{
    for (size_t i = 0; i < child->writes.count; i++)
        range_map_set(&parent->writes, child->writes.ranges[i]);
    for (const struct download *each = child->downloads; each; each = each->next)
        if (!append_download(parent, *each))
            return false;
    return true;
}

static void replay(const struct null_graph *graph)
{
    const char *cause = null_cause("%s", replay_cause);
    for (size_t i = 0; i < graph->writes.count; i++) {
        struct range write = graph->writes.ranges[i];
        null_mark((const void *)write.start, write.end - write.start, cause);
    }
    for (const struct download *each = graph->downloads; each; each = each->next)
        if (each->from)
            null_copy(each->to, each->from, each->size);
        else
            null_note_read(cause);
}

bool null_graph_launch(struct null_graph *graph, const void *stream)
{
    null_backlog_add(stream);
    pthread_mutex_lock(&lock);
    struct null_graph *parent = graph_of(stream);
    bool launched = !parent || add_child(parent, graph);
    if (!parent)
        replay(graph);
    pthread_mutex_unlock(&lock);
    bool was_hidden = null_hide_work(true);
    for (const struct deferred *work = graph->deferred; work && !parent; work = work->next)
        work->run(work->data);
    null_hide_work(was_hidden);
    return launched;
}

struct null_graph *null_graph_retain(struct null_graph *graph)
{
    pthread_mutex_lock(&lock);
    graph->references++;
    pthread_mutex_unlock(&lock);
    return graph;
}

static bool lies_in(struct range range, const void *address)
{
    return range.start <= (uintptr_t)address && (uintptr_t)address < range.end;
}

static void forget(struct null_graph *graph, struct range range)
{
    range_map_set(&graph->writes, range);
    for (struct download **link = &graph->downloads; *link;) {
        struct download *each = *link;
        each->from = lies_in(range, each->from) ? NULL : each->from;
        if (lies_in(range, each->to)) {
            *link = each->next;
            free(each);
        } else {
            link = &each->next;
        }
    }
}

bool null_graph_add_cleanup(struct null_graph *graph, void (*release)(void *), void *data)
{
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup)
        return false;
    pthread_mutex_lock(&lock);
    *cleanup = (struct cleanup){release, data, graph->cleanups};
    graph->cleanups = cleanup;
    pthread_mutex_unlock(&lock);
    return true;
}

void null_graph_release(struct null_graph *graph)
{
    struct cleanup *cleanups = NULL;
    pthread_mutex_lock(&lock);
    if (--graph->references == 0) {
        struct null_graph **link = &graphs;
        while (*link != graph)
            link = &(*link)->next;
        *link = graph->next;
        forget(graph, (struct range){0, UINTPTR_MAX, NULL});
        range_map_clear(&graph->writes);
        cleanups = graph->cleanups;
        free(graph);
    }
    pthread_mutex_unlock(&lock);
    for (struct cleanup *next; cleanups; cleanups = next) {
        next = cleanups->next;
        cleanups->release(cleanups->data);
        free(cleanups);
    }
}

void null_graphs_forget(const void *start, size_t size)
{
    pthread_mutex_lock(&lock);
    for (struct null_graph *graph = graphs; graph; graph = graph->next)
        forget(graph, range_of(start, size, NULL));
    pthread_mutex_unlock(&lock);
}
