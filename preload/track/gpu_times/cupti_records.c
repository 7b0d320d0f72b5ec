#include "track/gpu_times/cupti_records.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "write/recorder.h"

enum {
    BUFFER_SIZE = 1 << 20,
    MAX_BUFFERS = 128,
    MAX_CALLS = 4 * CUPTI_RECORDS_MAX_WORK,
};

/* The records of CUDA 12.0. Those of later releases begin with the same fields. */
typedef CUpti_ActivityKernel9 kernel_activity;
typedef CUpti_ActivityMemcpy5 copy_activity;

/* What one record says of a call: its start and thread, or its tag. */
struct call {
    uint64_t start_ns;
    uint32_t correlation;
    union {
        uint32_t thread;
        uint32_t tag; /* if there is no start */
    };
};

static __typeof__(cuptiActivityGetNextRecord) *next_activity;
static bool may_refuse_buffers;
static pid_t owner;
static atomic_size_t buffers_lent, dropped;
static atomic_bool is_half_full;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_open;
static size_t work_count, call_count;
static struct kept {
    struct cupti_work work[CUPTI_RECORDS_MAX_WORK];
    struct call calls[MAX_CALLS];
} * kept;

bool cupti_records_begin(__typeof__(cuptiActivityGetNextRecord) *next_record, bool may_refuse)
{
    void *memory = mmap(NULL, sizeof *kept, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    next_activity = next_record;
    may_refuse_buffers = may_refuse;
    owner = getpid();
    pthread_mutex_lock(&lock);
    kept = memory;
    dropped = work_count = call_count = 0;
    is_half_full = false;
    is_open = true;
    pthread_mutex_unlock(&lock);
    return true;
}

static void keep_work(struct gpu_work_record work, uint64_t end_ns, uint32_t correlation)
{
    if (work.start_ns == 0 || end_ns < work.start_ns)
        work.start_ns = end_ns = 0;
    work.duration_ns = end_ns - work.start_ns;
    pthread_mutex_lock(&lock);
    if (is_open && work_count < CUPTI_RECORDS_MAX_WORK)
        kept->work[work_count++] = (struct cupti_work){work, correlation, 0};
    else
        dropped++;
    if (work_count > CUPTI_RECORDS_MAX_WORK / 2)
        is_half_full = true;
    pthread_mutex_unlock(&lock);
}

static void keep_call(struct call call)
{
    pthread_mutex_lock(&lock);
    if (is_open && call_count < MAX_CALLS)
        kept->calls[call_count++] = call;
    else
        dropped++;
    if (call_count > MAX_CALLS / 2)
        is_half_full = true;
    pthread_mutex_unlock(&lock);
}

/* A name is interned by its text, because its address may be reused once its module is unloaded. */
static uint32_t number_of_name(const char *name)
{
    if (!name)
        return 0;
    uint64_t key = hash_bytes(RECORD_GPU_NAME, name, strnlen(name, TRACE_MAX_STRING));
    return recorder_intern(key, RECORD_GPU_NAME, NULL, 0, (const char *[]){name, NULL});
}

/* A macro, because every kind of activity has these fields, but at different offsets. */
#define KEEP_WORK(activity, ...)                                       \
    keep_work((struct gpu_work_record){.start_ns = (activity)->start,  \
                                       .stream = (activity)->streamId, \
                                       .device = (activity)->deviceId, \
                                       __VA_ARGS__},                   \
              (activity)->end, (activity)->correlationId)

static void read_copy(const copy_activity *copy)
{
    uint8_t kind = GPU_COPY_D2D;
    if (copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ||
        copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA)
        kind = GPU_COPY_H2D;
    if (copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ||
        copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH)
        kind = GPU_COPY_D2H;
    bool is_pageable = copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                       copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    if (copy->copyKind != CUPTI_ACTIVITY_MEMCPY_KIND_HTOH)
        KEEP_WORK(copy, .kind = kind, .bytes = copy->bytes,
                  .flags = is_pageable ? GPU_WORK_PAGEABLE : 0);
}

static void read_activity(const CUpti_Activity *activity)
{
    const kernel_activity *kernel = (const void *)activity;
    const CUpti_ActivityMemcpyPtoP4 *peer_copy = (const void *)activity;
    const CUpti_ActivityMemset4 *fill = (const void *)activity;
    const CUpti_ActivityAPI *call = (const void *)activity;
    const CUpti_ActivityExternalCorrelation *tag = (const void *)activity;
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        KEEP_WORK(kernel, .kind = GPU_KERNEL, .name = number_of_name(kernel->name));
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        read_copy((const void *)activity);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        KEEP_WORK(peer_copy, .kind = GPU_COPY_D2D, .bytes = peer_copy->bytes);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        KEEP_WORK(fill, .kind = GPU_MEMSET, .bytes = fill->bytes);
        break;
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        if (call->start)
            keep_call((struct call){call->start, call->correlationId, {call->threadId}});
        break;
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        if (tag->externalKind == CUPTI_RECORDS_TAG_KIND)
            keep_call((struct call){0, tag->correlationId, {(uint32_t)tag->externalId}});
        break;
    default:
        break;
    }
}

/* From malloc, since a tool that replaces our callbacks may get it back, and free it. */
void cupti_records_give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    int saved_errno = errno;
    bool was_entered = recorder_is_entered;
    recorder_is_entered = true;
    if (buffers_lent >= MAX_BUFFERS / 2)
        is_half_full = true;
    *buffer = may_refuse_buffers && buffers_lent >= MAX_BUFFERS ? NULL : malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *max_records = 0;
    if (*buffer)
        buffers_lent++;
    recorder_is_entered = was_entered;
    errno = saved_errno;
}

void cupti_records_take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                               size_t used)
{
    (void)context, (void)stream, (void)size;
    /* In a forked child the lock may be held for good, and the records are the parent's. */
    if (!buffer || getpid() != owner)
        return;
    int saved_errno = errno;
    bool was_entered = recorder_is_entered;
    recorder_is_entered = true;
    CUpti_Activity *activity = NULL;
    CUptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    while (used > 0 && (result = next_activity(buffer, used, &activity)) == CUPTI_SUCCESS)
        read_activity(activity);
    /* An incomplete record hides the rest of its buffer. */
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        dropped++;
    free(buffer);
    buffers_lent--;
    recorder_is_entered = was_entered;
    errno = saved_errno;
}

void cupti_records_count_dropped(size_t count)
{
    dropped += count;
}

bool cupti_records_are_half_full(void)
{
    return atomic_load_explicit(&is_half_full, memory_order_relaxed);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_calls(const void *a, const void *b)
{
    const struct call *left = a, *right = b;
    return compare(left->correlation, right->correlation);
}

static int compare_work(const void *a, const void *b)
{
    const struct cupti_work *left = a, *right = b;
    int order = compare(left->correlation, right->correlation);
    return order ? order : compare(left->record.start_ns, right->record.start_ns);
}

/* A runtime call and the driver call inside it may share a correlation id. The outer one, which
 * starts first, is used. */
static void join_to_call(struct cupti_work *work, const struct call *call)
{
    if (!call->start_ns) {
        work->tag = call->tag;
    } else if (!work->record.queued_ns || call->start_ns < work->record.queued_ns) {
        work->record.queued_ns = call->start_ns;
        work->record.thread = call->thread;
    }
}

struct cupti_results cupti_records_end(void)
{
    pthread_mutex_lock(&lock);
    is_open = false;
    pthread_mutex_unlock(&lock);
    qsort(kept->work, work_count, sizeof *kept->work, compare_work);
    qsort(kept->calls, call_count, sizeof *kept->calls, compare_calls);
    const struct call *first = kept->calls, *end = first + call_count;
    for (struct cupti_work *work = kept->work; work < kept->work + work_count; work++) {
        while (first < end && first->correlation < work->correlation)
            first++;
        for (const struct call *at = first; at < end && at->correlation == work->correlation; at++)
            join_to_call(work, at);
    }
    return (struct cupti_results){kept->work, kept->work + work_count, dropped};
}

void cupti_records_release(void)
{
    pthread_mutex_lock(&lock);
    is_open = false;
    if (kept)
        munmap(kept, sizeof *kept);
    kept = NULL;
    pthread_mutex_unlock(&lock);
}
