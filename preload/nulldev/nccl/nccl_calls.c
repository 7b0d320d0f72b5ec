/* The null libnccl's calls that move data, and the groups that queue them. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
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

static int submit(struct call call)
{
    if (!call.comm || nccl_type_size((uint32_t)call.type) == 0 || call.root < 0 ||
        call.root >= call.comm->size || call.reduction < 0 ||
        call.reduction >= FIRST_SCALED_SUM + SCALARS)
        return nccl_fail(NULL, NCCL_INVALID_ARGUMENT, "refuses the arguments of %s", call.name);
    if (call.reduction >= FIRST_SCALED_SUM)
        call.scalar = scalars[call.reduction - FIRST_SCALED_SUM].where;
    int status = NCCL_SUCCESS;
    bool was_hidden = null_hide_work(true);
    if (null_is_capturing())
        nccl_capture(&call);
    else
        status = nccl_is_in_group() ? enqueue(&call) : nccl_run(&call, 1);
    null_hide_work(was_hidden);
    return status;
}

static void *run_batch(void *data)
{
    struct batch *batch = data;
    bool was_hidden = null_hide_work(true);
    batch->status = nccl_run(batch->calls, batch->count);
    null_hide_work(was_hidden);
    return NULL;
}

int ncclGroupStart(void)
{
    group_depth++;
    return NCCL_SUCCESS;
}

/* Each communicator's calls run on a thread of their own, since one thread may hold several ranks
 * of the same communicator, which wait for each other. */
int ncclGroupEnd(void)
{
    if (group_depth == 0)
        return nccl_fail(NULL, NCCL_INVALID_USAGE, "has ncclGroupEnd with no ncclGroupStart");
    if (--group_depth > 0)
        return NCCL_SUCCESS;
    int status = NCCL_SUCCESS;
    bool was_hidden = null_hide_work(true);
    for (struct batch *batch = batches; batch; batch = batch->next) {
        batch->has_thread =
            batch->next && pthread_create(&batch->thread, NULL, run_batch, batch) == 0;
        if (!batch->has_thread)
            run_batch(batch);
    }
    while (batches) {
        struct batch *batch = batches;
        if (batch->has_thread)
            pthread_join(batch->thread, NULL);
        status = status ? status : batch->status;
        batches = batch->next;
        free(batch->calls);
        free(batch);
    }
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
    submit((struct call){#name, COLLECTIVE_##operation, input, output, count, type, .comm = comm, __VA_ARGS__})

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
