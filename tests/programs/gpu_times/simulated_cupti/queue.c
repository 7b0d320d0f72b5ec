/* The simulated GPU's queue, and the records of its work and of the calls that queue it. */
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <time.h>

#include "internal.h"

enum {
    STREAM = 7,
    TAG_KINDS = 8,
    MAX_TAGS = 64,
    MAX_NODES = 1024,
    MAX_GRAPHS = 16,
};

struct simulated_graph {
    size_t count;
    struct simulated_call nodes[MAX_NODES];
};

uint64_t queued;
bool is_capturing;

static struct simulated_graph graphs[MAX_GRAPHS];
static size_t graph_count; /* the next one is that of a capture under way */
static uint64_t free_at;
static uint32_t correlation;
static bool gives_system_thread_ids;
static _Thread_local struct {
    uint64_t ids[MAX_TAGS];
    size_t depth;
} tags[TAG_KINDS];

static uint8_t memory_kind(const struct simulated_call *call, enum simulated_kind if_on_host)
{
    if (call->kind != if_on_host)
        return CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    return call->is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                           : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

static struct pending describe(const struct simulated_call *call)
{
    static const uint8_t directions[] = {[SIMULATED_UPLOAD] = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                         [SIMULATED_DOWNLOAD] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                                         [SIMULATED_DEVICE_COPY] = CUPTI_ACTIVITY_MEMCPY_KIND_DTOD};
    // clang-format off
#define WORK(name) .kind = CUPTI_ACTIVITY_KIND_##name, .contextId = 1, .streamId = STREAM, .correlationId = correlation
    // clang-format on
    switch (call->kind) {
    case SIMULATED_KERNEL:
        return (struct pending){.kernel = {WORK(CONCURRENT_KERNEL), .name = call->name, .gridX = 1,
                                           .gridY = 1, .gridZ = 1, .blockX = 1, .blockY = 1,
                                           .blockZ = 1}};
    case SIMULATED_MEMSET:
        return (struct pending){.fill = {WORK(MEMSET), .bytes = call->bytes}};
    case SIMULATED_PEER_COPY:
        return (struct pending){.peer_copy = {WORK(MEMCPY2), .bytes = call->bytes, .deviceId = 1}};
    default:
        return (struct pending){.copy = {WORK(MEMCPY), .bytes = call->bytes,
                                         .copyKind = directions[call->kind],
                                         .srcKind = memory_kind(call, SIMULATED_UPLOAD),
                                         .dstKind = memory_kind(call, SIMULATED_DOWNLOAD)}};
    }
}

static void run(struct pending *work)
{
    uint64_t time = now();
    work->start = time > free_at ? time : free_at;
    work->end = free_at = work->start + work->duration;
}

static void queue_work(const struct simulated_call *call)
{
    uint64_t lag = setting("SIMULATED_LAG");
    struct pending work = describe(call);
    work.duration = call->duration_ns;
    work.loses_its_times = call->loses_its_times;
    work.place = ++queued;
    if (!lag)
        run(&work);
    const char *unwanted = getenv("SIMULATED_DROP");
    if (unwanted && call->name && strcmp(call->name, unwanted) == 0)
        dropped += is_enabled(work.any.kind);
    else
        add_record(work);
    for (size_t i = 0; lag && i < pending_count; i++) {
        if (pending[i].place && pending[i].place + lag == queued) {
            pending[i].end = now();
            pending[i].start = pending[i].end - 1;
        }
    }
}

static void record_call(CUpti_ActivityKind kind, CUpti_CallbackId id, uint64_t start)
{
    uint32_t thread = gives_system_thread_ids ? (uint32_t)gettid() : (uint32_t)pthread_self();
    correlation += 3; /* other calls take numbers too */
    for (int i = 0; i < TAG_KINDS && is_enabled(kind); i++)
        if (tags[i].depth > 0)
            add_record((struct pending){.tag = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, i,
                                                tags[i].ids[tags[i].depth - 1], correlation},
                                        .end = start});
    add_record((struct pending){.call = {kind, id, .processId = (uint32_t)getpid(),
                                         .threadId = thread, .correlationId = correlation},
                                .start = start,
                                .end = now()});
}

static CUpti_CallbackId runtime_call_of(enum simulated_kind kind)
{
    if (kind == SIMULATED_KERNEL)
        return CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000;
    return kind == SIMULATED_MEMSET ? CUPTI_RUNTIME_TRACE_CBID_cudaMemsetAsync_v3020
                                    : CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020;
}

static void queue_pieces(const struct simulated_call *call)
{
    for (unsigned i = 0; i <= call->more; i++)
        queue_work(call);
}

static void capture(struct simulated_call call)
{
    struct simulated_graph *graph = &graphs[graph_count];
    require(graph_count < MAX_GRAPHS && graph->count < MAX_NODES, "graphs are few and small");
    graph->nodes[graph->count++] = call;
}

void simulated_gpu_queue(struct simulated_call call)
{
    if (is_forked_child())
        return;
    pthread_mutex_lock(&lock);
    uint64_t start = now();
    if (call.is_of_driver)
        record_call(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, start);
    else
        record_call(CUPTI_ACTIVITY_KIND_RUNTIME, runtime_call_of(call.kind), start);
    if (is_capturing)
        capture(call);
    else if (call.graph)
        for (size_t i = 0; i < call.graph->count; i++)
            queue_pieces(&call.graph->nodes[i]);
    else
        queue_pieces(&call);
    deliver_if_due();
    pthread_mutex_unlock(&lock);
}

void simulated_gpu_wait(void)
{
    pthread_mutex_lock(&lock);
    struct timespec until = {(time_t)(free_at / 1000000000), (long)(free_at % 1000000000)};
    pthread_mutex_unlock(&lock);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) != 0)
        continue;
}

void simulated_gpu_sync(bool is_of_device)
{
    uint64_t start = now();
    simulated_gpu_wait();
    if (is_forked_child())
        return;
    pthread_mutex_lock(&lock);
    record_call(CUPTI_ACTIVITY_KIND_RUNTIME,
                is_of_device ? CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020
                             : CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
                start);
    pthread_mutex_unlock(&lock);
}

void simulated_gpu_begin_capture(void)
{
    is_capturing = true;
}

const struct simulated_graph *simulated_gpu_end_capture(void)
{
    is_capturing = false;
    return &graphs[graph_count++];
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    if (!setting("SIMULATED_ALLOW_TAGS"))
        CHECK_CALL();
    require(tags[kind].depth < MAX_TAGS, "each push has its pop");
    tags[kind].ids[tags[kind].depth++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *lastId)
{
    if (tags[kind].depth == 0)
        return CUPTI_ERROR_QUEUE_EMPTY;
    tags[kind].depth--;
    if (lastId)
        *lastId = tags[kind].ids[tags[kind].depth];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    require(!is_in_recorder(__builtin_return_address(0)), "other tools' settings are left alone");
    gives_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}
