#include "track/cuda/graphs.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/address_set.h"
#include "track/cuda/streams.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct address_set graphs_holding[GRAPH_PART_COUNT];
static atomic_bool is_captured[GRAPH_PART_COUNT];

/* The recorder does not see graphs destroyed, so a reused handle must have its old entry
 * removed. */
static void set_holds(const void *graph, enum graph_part part, bool holds)
{
    pthread_mutex_lock(&lock);
    if (graph && holds)
        address_set_add(&graphs_holding[part], (uintptr_t)graph);
    else if (graph)
        address_set_remove(&graphs_holding[part], (uintptr_t)graph);
    pthread_mutex_unlock(&lock);
}

bool graphs_capture(enum graph_part part)
{
    bool is_capturing = streams_any_is_capturing();
    if (is_capturing)
        is_captured[part] = true;
    return is_capturing;
}

void graphs_captured(const void *graph)
{
    for (enum graph_part part = 0; part < GRAPH_PART_COUNT; part++)
        set_holds(graph, part, atomic_exchange(&is_captured[part], false));
}

void graphs_instantiated(const void *executable, const void *graph)
{
    for (enum graph_part part = 0; part < GRAPH_PART_COUNT; part++)
        set_holds(executable, part, graphs_holds(graph, part));
}

bool graphs_holds(const void *graph, enum graph_part part)
{
    pthread_mutex_lock(&lock);
    bool holds = address_set_has(&graphs_holding[part], (uintptr_t)graph);
    pthread_mutex_unlock(&lock);
    return holds;
}

void graphs_reset_after_fork(void)
{
    /* Another thread may have been moving a set, so they are left behind, not unmapped. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (enum graph_part part = 0; part < GRAPH_PART_COUNT; part++)
        graphs_holding[part] = (struct address_set){0};
}
