#include "interpose/cuda/cuda_memory.h"

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>

#include "api/torch_symbols.h"
#include "base/address_map.h"
#include "base/compiler.h"
#include "base/config.h"
#include "base/hash.h"
#include "loader/elf_object.h"
#include "track/cuda/device_memory.h"
#include "track/cuda/polls.h"
#include "track/cuda/streams.h"
#include "track/cuda/waits.h"
#include "track/events/events.h"

enum {
    KNOWN_CALLERS = 64
};

/* Physical memory is recorded when it is mapped. These remember, from cuMemCreate, which handles
 * are host memory and how long creating them took. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct address_map host_handles;
static THREAD_LOCAL uint64_t creating_ns;

static bool lies_in(const char *soname, const void *address)
{
    struct elf_object object;
    return elf_find_holder(address, &object) && elf_name(&object, DT_SONAME, soname);
}

/* Whether one of PyTorch's allocators made the call. Answers are cached by return address: an entry
 * is the address shifted left by one, with the answer in its lowest bit. */
static bool is_from_pytorch(const struct cuda_call *call)
{
    static atomic_uintptr_t answers[KNOWN_CALLERS];
    uintptr_t caller = (uintptr_t)call->caller;
    atomic_uintptr_t *slot = &answers[hash_word(0, caller) % KNOWN_CALLERS];
    uintptr_t answer = *slot;
    if (answer >> 1 != caller) {
        bool is_pinned = call->memory == MEMORY_PINNED;
        answer = caller << 1 |
                 lies_in(is_pinned ? TORCH_CUDA_LIBRARY : TORCH_C10_CUDA_LIBRARY, call->caller);
        *slot = answer;
    }
    return answer & 1;
}

void cuda_memory_handle_created(const struct cuda_call *call)
{
    creating_ns += elapsed_ns() - call->start_ns;
    if (!call->properties || call->properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return;
    pthread_mutex_lock(&lock);
    address_map_put(&host_handles, *call->handle, true);
    pthread_mutex_unlock(&lock);
}

void cuda_memory_handle_releasing(const struct cuda_call *call)
{
    pthread_mutex_lock(&lock);
    address_map_remove(&host_handles, *call->handle);
    pthread_mutex_unlock(&lock);
}

static enum memory_kind mapped_kind(const struct cuda_call *call)
{
    pthread_mutex_lock(&lock);
    bool is_on_host = address_map_get(&host_handles, *call->handle);
    pthread_mutex_unlock(&lock);
    return is_on_host ? MEMORY_PINNED : MEMORY_DEVICE;
}

static struct memory_range allocated_range(const struct cuda_call *call)
{
    if (call->is_mapping)
        return (struct memory_range){call->dst, call->bytes, mapped_kind(call)};
    if (call->pitched)
        return (struct memory_range){call->pitched->ptr, call->pitched->pitch * call->bytes,
                                     call->memory};
    return (struct memory_range){call->allocated ? *call->allocated : call->dst,
                                 call->bytes * (call->pitch ? *call->pitch : 1), call->memory};
}

static struct event_record memory_event(const struct cuda_call *call, enum event_kind kind,
                                        uint64_t bytes)
{
    /* If a query has just found the GPU busy, the cache may be allocating only because its free
     * blocks are still in use. That depends on timing. */
    uint16_t polled = call->action == CALL_ALLOC && polls_found_gpu_busy() ? EVENT_POLLED : 0;
    uint64_t earlier_ns = call->is_mapping ? creating_ns : 0;
    creating_ns -= earlier_ns;
    return (struct event_record){.kind = kind,
                                 .flags = is_from_pytorch(call) ? EVENT_FOR_CACHE | polled : 0,
                                 .amount = bytes,
                                 .time_ns = call->start_ns - earlier_ns,
                                 .duration_ns = elapsed_ns() - call->start_ns + earlier_ns};
}

/* PyTorch's cudaMallocAsync backend reports no tensors: each of its calls is one. */
static void record_pool_allocation(const struct cuda_call *call, struct memory_range range)
{
    struct event_record block = {.kind = EVENT_POOL_ALLOC,
                                 .pool = POOL_DIRECT,
                                 .amount = range.size,
                                 .address = (uintptr_t)range.start};
    bool is_tensor = is_from_pytorch(call);
    if (is_tensor) {
        events_count(EVENT_POOL_ALLOC, range.size, call->name);
        block.kind = EVENT_TENSOR_ALLOC;
        block.pool = 0;
    }
    device_memory_allocated(block, is_tensor ? NULL : call->name, NULL);
}

void cuda_memory_allocated(const struct cuda_call *call, bool captured)
{
    struct memory_range range = allocated_range(call);
    memory_map_add(range);
    if (call->async && captured) {
        events_count(EVENT_CAPTURED_CALL, range.size, call->name);
    } else if (call->async) {
        record_pool_allocation(call, range);
    } else if (range.kind == MEMORY_PINNED) {
        events_record(memory_event(call, EVENT_PINNED_ALLOC, range.size), call->name);
    } else if (is_from_pytorch(call)) {
        events_record(memory_event(call, EVENT_DEVICE_ALLOC, range.size), call->name);
    } else {
        struct event_record block = memory_event(call, EVENT_DEVICE_ALLOC, range.size);
        block.pool = POOL_DIRECT;
        block.address = (uintptr_t)range.start;
        device_memory_allocated(block, call->name, NULL);
    }
}

static void forget_block(const struct cuda_call *call, struct memory_range freed)
{
    bool from_pytorch = is_from_pytorch(call);
    bool captured = call->async &&
                    streams_is_capturing(streams_identify(call->stream, call->per_thread_default));
    if (!captured && (call->async || !from_pytorch))
        device_memory_freed((struct event_record){.pool = from_pytorch ? 0 : POOL_DIRECT,
                                                  .amount = freed.size,
                                                  .address = (uintptr_t)freed.start},
                            NULL);
}

void cuda_memory_releasing(struct cuda_call *call)
{
    size_t wanted = call->bytes; /* one cuMemUnmap may undo several mappings in a row */
    struct memory_range freed;
    call->bytes = 0;
    do {
        freed = memory_map_remove((const char *)call->dst + call->bytes);
        call->bytes += freed.size;
        call->memory = freed.size ? freed.kind : call->memory;
        if (freed.size > 0 && freed.kind != MEMORY_PINNED)
            forget_block(call, freed);
    } while (freed.size > 0 && call->bytes < wanted);
}

static void record_free(const struct cuda_call *call)
{
    enum event_kind kind = call->memory == MEMORY_PINNED ? EVENT_PINNED_FREE : EVENT_DEVICE_FREE;
    struct event_record event = memory_event(call, kind, call->bytes);
    event.flags |= call->is_mapping ? EVENT_ASYNC : 0;
    waits_describe(&event);
    events_record(event, call->name);
}

void cuda_memory_released(const struct cuda_call *call, bool captured)
{
    if (call->dst && call->async)
        events_count(captured ? EVENT_CAPTURED_CALL : EVENT_POOL_FREE, call->bytes, call->name);
    else if (call->dst)
        record_free(call);
}

void cuda_memory_reset_after_fork(void)
{
    /* Another thread may have been moving the map, so it is left behind, not unmapped. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    host_handles = (struct address_map){0};
}
