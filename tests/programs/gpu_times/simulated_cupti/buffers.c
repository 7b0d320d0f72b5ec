/* Records wait here, and then go to the subscriber in the buffers that it provides. */
#include "internal.h"

enum {
    MAX_HELD = 256,
    BATCH = 100, /* records that gather before a delivery */
};

pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
struct pending pending[MAX_PENDING];
size_t pending_count, dropped, held_count, most_held;
uint64_t enabled;
atomic_uint rounds;

static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static struct buffer {
    uint8_t *bytes;
    size_t size, used;
} held[MAX_HELD];
static size_t next_delivery = BATCH;
static _Thread_local bool is_in_callback;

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

bool is_enabled(CUpti_ActivityKind kind)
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
    uint64_t times[] = {reported_time(record->start, other_ticks_per_ns),
                        reported_time(record->end, other_ticks_per_ns)};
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
    double rate = other_clock_rate();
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

void deliver_if_due(void)
{
    if (pending_count >= next_delivery && !other_clock && !setting("SIMULATED_HOARD"))
        deliver(false);
}

/* Like the real CUPTI, it asks for a buffer as soon as it has a record to keep. */
void add_record(struct pending record)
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

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    check_call(funcBufferRequested);
    rounds += is_in_recorder(funcBufferRequested);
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

/* The recorder forwards other tools' calls of this, so the callback's owner counts as the caller.
 */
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
