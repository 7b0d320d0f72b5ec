/* A libcupti with a simulated GPU. Its records are the newest structs of the headers that it is
 * built with. They come shuffled, late and from another thread. If the recorder breaks one of
 * CUPTI's rules, the process ends with status 86. Its other calls are stubs that the tests
 * generate.
 *
 * SIMULATED_LOG            a file for what was asked of it, written at exit
 * SIMULATED_LAG            the GPU starts a piece of work only when this many more are queued
 * SIMULATED_DROP           it has no room for the work with this name
 * SIMULATED_WITHHOLD       unfinished work has no record at all, where it would have no times
 * SIMULATED_INCOMPLETE     each buffer ends in a record that cannot be read
 * SIMULATED_VERSION        for cuptiGetVersion
 * SIMULATED_SUBSCRIBE      the error of cuptiSubscribe
 * SIMULATED_REFUSED_KIND   an activity that cannot be enabled
 * SIMULATED_ALLOW_TAGS     beside another subscriber, of whom the recorder cannot know yet
 * SIMULATED_HOARD          the buffers that it asks for at once */
#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "simulated_gpu.h"

#if CUPTI_API_VERSION >= 130200
typedef CUpti_ActivityKernel11 kernel_activity;
#elif CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_activity;
#else
typedef CUpti_ActivityKernel9 kernel_activity;
#endif

enum {
    MAX_PENDING = 1 << 16,
    MAX_HELD = 256,
    BATCH = 100, /* records that it lets gather */
    STREAM = 7,
    TAG_KINDS = 8,
    MAX_TAGS = 64,
};

struct pending {
    union {
        CUpti_Activity any;
        kernel_activity kernel;
        CUpti_ActivityMemcpy6 copy;
        CUpti_ActivityMemcpyPtoP4 peer_copy;
        CUpti_ActivityMemset4 fill;
        CUpti_ActivityAPI call;
        CUpti_ActivityExternalCorrelation tag;
    };
    uint64_t start, end; /* on CLOCK_MONOTONIC; 0 until the GPU has it */
    uint64_t duration, place;
    bool loses_its_times;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct pending pending[MAX_PENDING];
static size_t pending_count, next_delivery = BATCH, dropped;
static uint64_t queued, free_at, enabled, clock_offset = 1700000000000000000;
static uint32_t correlation;
static bool is_capturing, refused_recorder, gives_system_thread_ids;

static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc other_clock;
static uint64_t other_clock_then, own_clock_then;
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} held[MAX_HELD];
static size_t held_count, most_held;

static pid_t owner;
static atomic_bool is_unloaded;
static atomic_uint recorder_calls, rounds;
static _Thread_local bool is_in_callback;
static _Thread_local struct {
    uint64_t ids[MAX_TAGS];
    size_t depth;
} tags[TAG_KINDS];

static uint64_t setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : 0;
}

static void require(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "broken rule of CUPTI: %s\n", rule);
    _exit(86);
}

static bool is_recorders(const void *code)
{
    static const void *_Atomic last;
    Dl_info info;
    if (code != last && (!dladdr(code, &info) || !strstr(info.dli_fname, "libstalltrace.so")))
        return false;
    last = code;
    return true;
}

static void check_call(const void *caller)
{
    require(!is_unloaded, "no call after its destructors");
    require(!owner || owner == getpid(), "no call in a forked child");
    if (!is_recorders(caller))
        return;
    recorder_calls++;
    require(!subscriber || is_recorders(subscriber), "no call while another tool is subscribed");
}

#define CHECK_CALL() check_call(__builtin_return_address(0))

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static size_t size_of(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(kernel_activity);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy6);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return sizeof(CUpti_ActivityExternalCorrelation);
    default:
        return sizeof(CUpti_ActivityAPI);
    }
}

static bool is_enabled(CUpti_ActivityKind kind)
{
    return enabled >> kind & 1;
}

static bool ask_for_buffer(void)
{
    struct buffer *buffer = &held[held_count];
    size_t max_records;
    *buffer = (struct buffer){0};
    is_in_callback = true;
    request(&buffer->bytes, &buffer->size, &max_records);
    is_in_callback = false;
    uint64_t version = setting("SIMULATED_VERSION");
    require(buffer->bytes || !version || version >= 27, "before 12.9, no buffer is refused");
    require((uintptr_t)buffer->bytes % ACTIVITY_RECORD_ALIGNMENT == 0, "buffers are aligned");
    held_count += buffer->bytes != NULL;
    most_held = held_count > most_held ? held_count : most_held;
    return buffer->bytes != NULL;
}

static void *hand_back(void *data)
{
    is_in_callback = true;
    for (struct buffer *buffer = held; buffer < held + held_count; buffer++)
        complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
    held_count = 0;
    return data;
}

static void put_in_buffer(struct pending *record, double other_ticks_per_ns)
{
    uint64_t times[] = {record->start, record->end};
    for (int i = 0; i < 2; i++)
        if (times[i] && other_clock)
            times[i] = other_clock_then +
                       (int64_t)((double)(int64_t)(times[i] - own_clock_then) * other_ticks_per_ns);
        else if (times[i])
            times[i] += clock_offset;
#define SET_TIMES(member) (record->member.start = times[0], record->member.end = times[1])
    CUpti_ActivityKind kind = record->any.kind;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        SET_TIMES(kernel);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        SET_TIMES(copy);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        SET_TIMES(peer_copy);
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        SET_TIMES(fill);
    else if (kind != CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION)
        SET_TIMES(call);
    bool fits =
        held_count && held[held_count - 1].used + size_of(kind) <= held[held_count - 1].size;
    if (!fits && (held_count == MAX_HELD || !ask_for_buffer())) {
        dropped++;
        return;
    }
    struct buffer *buffer = &held[held_count - 1];
    memcpy(buffer->bytes + buffer->used, &record->any, size_of(kind));
    buffer->used += size_of(kind);
}

static void shuffle(void)
{
    static unsigned seed = 1;
    for (size_t i = pending_count; i > 1; i--) {
        size_t other = (size_t)rand_r(&seed) % i;
        struct pending last = pending[i - 1];
        pending[i - 1] = pending[other];
        pending[other] = last;
    }
}

static void deliver(bool is_forced)
{
    uint64_t time = now();
    double rate =
        other_clock ? (double)(other_clock() - other_clock_then) / (double)(now() - own_clock_then)
                    : 1;
    size_t left = 0;
    /* torch.profiler is given them in order, since it loses an operator whose tag comes late. */
    if (!other_clock)
        shuffle();
    for (struct pending *record = pending; record < pending + pending_count; record++) {
        bool is_finished = record->end && record->end <= time;
        if (!is_finished && !is_forced) {
            pending[left++] = *record;
            continue;
        }
        if (!is_finished || record->loses_its_times)
            record->start = record->end = 0;
        if (is_finished || !setting("SIMULATED_WITHHOLD"))
            put_in_buffer(record, rate);
    }
    pending_count = left;
    next_delivery = left + BATCH;
    pthread_t worker;
    if (pthread_create(&worker, NULL, hand_back, NULL) == 0)
        pthread_join(worker, NULL);
}

/* As the real one does, it has a buffer whenever it has a record. */
static void note(struct pending record)
{
    if (!is_enabled(record.any.kind))
        return;
    if (held_count == 0)
        while (ask_for_buffer() && held_count < setting("SIMULATED_HOARD"))
            continue;
    if (pending_count < MAX_PENDING)
        pending[pending_count++] = record;
    else
        dropped++;
}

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
        note(work);
    for (size_t i = 0; lag && i < pending_count; i++) {
        if (pending[i].place && pending[i].place + lag == queued) {
            pending[i].end = now();
            pending[i].start = pending[i].end - 1;
        }
    }
}

static void note_call(CUpti_ActivityKind kind, CUpti_CallbackId id, uint64_t start)
{
    uint32_t thread = gives_system_thread_ids ? (uint32_t)gettid() : (uint32_t)pthread_self();
    correlation += 3; /* other calls take numbers too */
    for (int i = 0; i < TAG_KINDS && is_enabled(kind); i++)
        if (tags[i].depth > 0)
            note((struct pending){.tag = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, i,
                                          tags[i].ids[tags[i].depth - 1], correlation},
                                  .end = start});
    note((struct pending){.call = {kind, id, .processId = (uint32_t)getpid(), .threadId = thread,
                                   .correlationId = correlation},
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

void simulated_gpu_queue(struct simulated_call call)
{
    if (owner && owner != getpid())
        return;
    pthread_mutex_lock(&lock);
    uint64_t start = now();
    if (call.is_of_driver)
        note_call(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, start);
    else
        note_call(CUPTI_ACTIVITY_KIND_RUNTIME, runtime_call_of(call.kind), start);
    for (unsigned i = 0; i <= call.more && !is_capturing; i++)
        queue_work(&call);
    if (pending_count >= next_delivery && !other_clock && !setting("SIMULATED_HOARD"))
        deliver(false);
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
    if (owner && owner != getpid())
        return;
    pthread_mutex_lock(&lock);
    note_call(CUPTI_ACTIVITY_KIND_RUNTIME,
              is_of_device ? CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020
                           : CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020,
              start);
    pthread_mutex_unlock(&lock);
}

void simulated_gpu_capture(bool capturing)
{
    is_capturing = capturing;
}

void simulated_gpu_set_clock_forward(uint64_t ns)
{
    clock_offset += ns;
}

/* It is its own driver, even in front of the null device's. */
CUresult cuDeviceGetCount(int *count)
{
    *count = 1;
    return setting("SIMULATED_DRIVER_IS_IDLE") ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    CHECK_CALL();
    *version = setting("SIMULATED_VERSION") ? setting("SIMULATED_VERSION") : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
#define NAME(call) [CUPTI_RUNTIME_TRACE_CBID_##call] = #call
    static const char *const names[CUPTI_RUNTIME_TRACE_CBID_SIZE] = {
        NAME(cudaLaunchKernel_v7000), NAME(cudaMemcpyAsync_v3020), NAME(cudaMemsetAsync_v3020),
        NAME(cudaStreamSynchronize_v3020), NAME(cudaDeviceSynchronize_v3020)};
    *name = cbid < CUPTI_RUNTIME_TRACE_CBID_SIZE && names[cbid] ? names[cbid] : "cudaOther_v3020";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = other_clock ? other_clock() : now() + clock_offset;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    require(!enabled, "the clock is set before anything is enabled");
    other_clock = funcTimestamp;
    other_clock_then = other_clock();
    own_clock_then = now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                           void *userdata)
{
    require(!owner || owner == getpid(), "no call in a forked child");
    require(!refused_recorder || !is_recorders(callback), "a tool that is refused stays away");
    recorder_calls += is_recorders(callback);
    if (subscriber || setting("SIMULATED_SUBSCRIBE")) {
        refused_recorder |= is_recorders(callback);
        return subscriber ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                          : setting("SIMULATED_SUBSCRIBE");
    }
    owner = getpid();
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    CHECK_CALL();
    subscriber = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    check_call(funcBufferRequested);
    rounds += is_recorders(funcBufferRequested);
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    return CUPTI_SUCCESS;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool on)
{
    require(!is_capturing, "nothing that may wait for the GPU is done during a capture");
    require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "kernels are not made to run one at a time");
    if (kind == setting("SIMULATED_REFUSED_KIND"))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    pthread_mutex_lock(&lock);
    enabled = (enabled & ~(1ULL << kind)) | (uint64_t)on << kind;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

/* Other tools' calls of this come through the recorder. */
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    require(request, "callbacks are registered first");
    check_call(request);
    return set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    CHECK_CALL();
    return set_enabled(kind, false);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    CHECK_CALL();
    require(!is_in_callback, "no flush from a buffer callback");
    pthread_mutex_lock(&lock);
    deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + size_of((*record)->kind) : buffer;
    if (next >= buffer + validBufferSizeBytes)
        return setting("SIMULATED_INCOMPLETE") ? CUPTI_ERROR_INVALID_KIND
                                               : CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count)
{
    CHECK_CALL();
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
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

CUptiResult cuptiFinalize(void)
{
    require(getenv("TEARDOWN_CUPTI"), "cuptiFinalize is not called");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    require(!is_recorders(__builtin_return_address(0)), "other tools' settings are left alone");
    gives_system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    return CUPTI_SUCCESS;
}

__attribute__((destructor)) static void unload(void)
{
    is_unloaded = true;
    const char *path = getenv("SIMULATED_LOG");
    FILE *log = path && queued && (!owner || owner == getpid()) ? fopen(path, "w") : NULL;
    if (!log)
        return;
    fprintf(log,
            "{\"calls\": %u, \"rounds\": %u, \"enabled\": %llu, \"held\": %zu, \"most_held\": %zu}",
            recorder_calls, rounds, (unsigned long long)enabled, held_count, most_held);
    fclose(log);
}
