/* The null libnccl's calls that move data, and the groups that queue them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/nccl/nccl.h"

enum {
    SCALARS = 4096, /* a slot is used again after this many, long after its calls have run */
    SCALAR_ON_DEVICE = 0,
};

static struct {
    const void *where;
    uint64_t immediate;
} scalars[SCALARS];

/* One communicator's calls in the open group. */
struct batch {
    struct call *calls;
    size_t count;
    pthread_t thread;
    bool has_thread;
    int status;
    struct batch *next;
};

static _Thread_local unsigned group_depth;
static _Thread_local struct batch *batches;
static _Thread_local struct null_graph *group_graph; /* that captures the open group, or NULL */

bool nccl_is_in_group(void)
{
    return group_depth > 0;
}

static int enqueue(const struct call *call)
{
    struct batch **link = &batches;
    while (*link && (*link)->calls->comm != call->comm)
        link = &(*link)->next;
    struct batch *batch = *link ? *link : calloc(1, sizeof *batch);
    struct call *calls = batch ? realloc(batch->calls, (batch->count + 1) * sizeof *calls) : NULL;
    if (!calls) {
        if (!*link)
            free(batch);
        return nccl_fail(call->comm, NCCL_SYSTEM_ERROR, "is out of memory");
    }
    calls[batch->count++] = *call;
    batch->calls = calls;
    *link = batch;
    return NCCL_SUCCESS;
}

static void *run_batch(void *data)
{
    struct batch *batch = data;
    bool was_hidden = null_hide_work(true);
    batch->status = nccl_run(batch->calls, batch->count);
    null_hide_work(was_hidden);
    return NULL;
}

/* Each communicator's calls run on a thread of their own, since one thread may hold several ranks
 * of the same communicator, which wait for each other. */
static int run_group(struct batch *group)
{
    for (struct batch *batch = group; batch; batch = batch->next) {
        batch->has_thread =
            batch->next && pthread_create(&batch->thread, NULL, run_batch, batch) == 0;
        if (!batch->has_thread)
            run_batch(batch);
    }
    int status = NCCL_SUCCESS;
    for (struct batch *batch = group; batch; batch = batch->next) {
        if (batch->has_thread)
            pthread_join(batch->thread, NULL);
        status = status ? status : batch->status;
    }
    return status;
}

static void free_group(void *group)
{
    for (struct batch *batch = group, *next; batch; batch = next) {
        next = batch->next;
        free(batch->calls);
        free(batch);
    }
}

static int check_buffers(const struct batch *group)
{
    for (const struct batch *batch = group; batch; batch = batch->next)
        for (const struct call *call = batch->calls; call < batch->calls + batch->count; call++)
            if (nccl_has_lost_buffers(call))
                return nccl_fail(call->comm, NCCL_INVALID_USAGE, "has freed a buffer of %s",
                                 call->name);
    return NCCL_SUCCESS;
}

static void replay_group(void *group)
{
    if (check_buffers(group) != NCCL_SUCCESS || run_group(group) != NCCL_SUCCESS)
        null_replay_fail("a call of NCCL");
}

static void keep_scalar(struct call *call)
{
    if (call->scalar && call->scalar == &scalars[call->reduction - FIRST_SCALED_SUM].immediate) {
        memcpy(&call->kept_scalar, call->scalar, sizeof call->kept_scalar);
        call->scalar = &call->kept_scalar;
    }
}

static int capture_group(struct batch *group, struct null_graph *graph)
{
    for (struct batch *batch = group; batch; batch = batch->next)
        for (size_t i = 0; i < batch->count; i++)
            keep_scalar(&batch->calls[i]);
    if (null_graph_add(graph, (struct null_node){replay_group, free_group, group}))
        return NCCL_SUCCESS;
    free_group(group);
    return nccl_fail(NULL, NCCL_SYSTEM_ERROR, "is out of memory");
}

static int close_group(void)
{
    struct batch *group = batches;
    struct null_graph *graph = group_graph;
    batches = NULL;
    group_graph = NULL;
    if (graph)
        return capture_group(group, graph);
    int status = run_group(group);
    free_group(group);
    return status;
}

/* A call outside any group is a group of its own. */
static int submit(struct call call, const void *stream)
{
    if (!call.comm || nccl_type_size((uint32_t)call.type) == 0 || call.root < 0 ||
        call.root >= call.comm->size || call.reduction < 0 ||
        call.reduction >= FIRST_SCALED_SUM + SCALARS)
        return nccl_fail(NULL, NCCL_INVALID_ARGUMENT, "refuses the arguments of %s", call.name);
    if (call.reduction >= FIRST_SCALED_SUM)
        call.scalar = scalars[call.reduction - FIRST_SCALED_SUM].where;
    struct null_graph *graph = null_capture_of(stream);
    if (graph ? null_current_operation() != NULL : null_drops_writes())
        return NCCL_SUCCESS;
    if (batches && graph != group_graph)
        return nccl_fail(NULL, NCCL_INVALID_USAGE, "has a group that is only partly captured");
    group_graph = graph;
    bool was_hidden = null_hide_work(true);
    int status = enqueue(&call);
    if (status == NCCL_SUCCESS && !nccl_is_in_group())
        status = close_group();
    null_hide_work(was_hidden);
    return status;
}

int ncclGroupStart(void)
{
    group_depth++;
    return NCCL_SUCCESS;
}

int ncclGroupEnd(void)
{
    if (group_depth == 0)
        return nccl_fail(NULL, NCCL_INVALID_USAGE, "has ncclGroupEnd with no ncclGroupStart");
    if (--group_depth > 0)
        return NCCL_SUCCESS;
    bool was_hidden = null_hide_work(true);
    int status = close_group();
    null_hide_work(was_hidden);
    return status;
}

int ncclRedOpCreatePreMulSum(int *reduction, void *scalar, int type, int residence,
                             struct communicator *comm)
{
    static atomic_uint made;
    unsigned slot = made++ % SCALARS;
    scalars[slot].where = residence == SCALAR_ON_DEVICE ? scalar : &scalars[slot].immediate;
    if (residence != SCALAR_ON_DEVICE)
        memcpy(&scalars[slot].immediate, scalar, nccl_type_size((uint32_t)type));
    *reduction = FIRST_SCALED_SUM + (int)slot;
    return NCCL_SUCCESS;
}

// clang-format off
#define BUFFERS const void *input, void *output, size_t count, int type
#define CALL(name, operation, ...) \
    submit((struct call){#name, COLLECTIVE_##operation, input, output, count, type, .comm = comm, __VA_ARGS__}, stream)

/* The last argument of each Config form only tunes how a GPU would run it, so it is ignored. */
#define DEFINE(name, operation, fields, ...) \
    int name(__VA_ARGS__, struct communicator *comm, void *stream) \
    { \
        return CALL(name, operation, UNPACK fields); \
    } \
    int name##Config(__VA_ARGS__, struct communicator *comm, void *stream, const void *config) \
    { \
        return CALL(name, operation, UNPACK fields); \
    }

DEFINE(ncclAllReduce, ALL_REDUCE, (.reduction = reduction), BUFFERS, int reduction)
DEFINE(ncclReduce, REDUCE, (.reduction = reduction, .root = root), BUFFERS, int reduction, int root)
DEFINE(ncclReduceScatter, REDUCE_SCATTER, (.reduction = reduction), BUFFERS, int reduction)
DEFINE(ncclBroadcast, BROADCAST, (.root = root), BUFFERS, int root)
DEFINE(ncclGather, GATHER, (.root = root), BUFFERS, int root)
DEFINE(ncclScatter, SCATTER, (.root = root), BUFFERS, int root)
DEFINE(ncclAllGather, ALL_GATHER, (.root = 0), BUFFERS)
DEFINE(ncclAlltoAll, ALL_TO_ALL, (.root = 0), BUFFERS)
// clang-format on

int ncclBcast(void *buffer, size_t count, int type, int root, struct communicator *comm,
              void *stream)
{
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

int ncclSend(const void *input, size_t count, int type, int peer, struct communicator *comm,
             void *stream)
{
    void *output = NULL;
    return CALL(ncclSend, SEND, .root = peer);
}

int ncclRecv(void *output, size_t count, int type, int peer, struct communicator *comm,
             void *stream)
{
    const void *input = NULL;
    return CALL(ncclRecv, RECEIVE, .root = peer);
}
