#include "import/memory/events.h"

/* A snapshot has no thread ids. These stand in, so that the analyzer can tell autograd's thread
 * from its caller's. */
enum {
    CALLING_THREAD = 1,
    AUTOGRAD_THREAD = 2,
};

struct pool {
    const Replay *replay;
    guint next; /* entry */
    guint64 reserved, slack;
    struct memory_record memory;
    struct history_summary summary;
};

struct writing {
    TraceWriter *writer;
    SnapshotStacks *stacks;
    struct pool *pools;
    guint pool_count;
    guint64 start_us, now_us;
    gboolean is_python_only, guessed_autograd;
    gboolean in_backward;
    guint32 backward_caller, backward_root;
};

static void put_event(const struct writing *writing, struct event_record event)
{
    if (!event.thread)
        event.thread = CALLING_THREAD;
    event.time_ns = (writing->now_us - writing->start_us) * 1000;
    trace_writer_add(writing->writer, RECORD_EVENT, &event, sizeof event, NULL);
}

static void end_backward(struct writing *writing)
{
    if (writing->in_backward)
        put_event(writing, (struct event_record){.kind = EVENT_BACKWARD_END});
    writing->in_backward = FALSE;
}

/* backward() allocates its first gradient on the caller's thread, which gives the caller's line.
 * The pass lasts until that thread allocates again. */
static void follow_backward(struct writing *writing, struct snapshot_stack stack)
{
    if (stack.is_autograd_thread && !writing->in_backward) {
        guint32 caller = writing->backward_caller
                             ? writing->backward_caller
                             : snapshot_stack_of_unknown_caller(writing->stacks);
        put_event(writing, (struct event_record){caller, .kind = EVENT_BACKWARD_BEGIN});
        writing->in_backward = TRUE;
    } else if (!stack.is_autograd_thread && stack.root &&
               (stack.backward_caller || !writing->backward_root ||
                stack.root == writing->backward_root)) {
        end_backward(writing);
        writing->backward_caller = stack.backward_caller;
        if (stack.backward_caller)
            writing->backward_root = stack.root;
    }
}

/* In a snapshot that keeps only Python frames, an allocation with no frames comes from a thread
 * that runs no Python. That is taken to be autograd's. */
static void put_with_stack(struct writing *writing, const struct pool *pool,
                           struct event_record event, pickle_value frames, gboolean is_earlier)
{
    struct snapshot_stack stack = snapshot_stack_of(writing->stacks, frames);
    if (!stack.number && !is_earlier && writing->is_python_only) {
        stack = snapshot_stack_of_autograd(writing->stacks);
        writing->guessed_autograd = TRUE;
    }
    follow_backward(writing, stack);
    event.stack = stack.number;
    event.thread = stack.is_autograd_thread ? AUTOGRAD_THREAD : CALLING_THREAD;
    event.pool = (guint8)pool->memory.pool;
    event.live_bytes = pool->memory.live_bytes;
    put_event(writing, event);
}

static void allocate(struct writing *writing, struct pool *pool, const struct block *block)
{
    struct memory_record *memory = &pool->memory;
    memory->live_bytes += block->size;
    memory->peak_bytes = MAX(memory->peak_bytes, memory->live_bytes);
    pool->slack += block->slack;
    pool->summary.peak_bytes = MAX(pool->summary.peak_bytes, memory->live_bytes);
    pool->summary.max_peak_bytes =
        MAX(pool->summary.max_peak_bytes, memory->live_bytes + pool->slack);
    put_with_stack(writing, pool,
                   (struct event_record){.kind = EVENT_TENSOR_ALLOC,
                                         .amount = block->size,
                                         .address = block->address},
                   block->frames, block->is_earlier);
}

static void release(const struct writing *writing, struct pool *pool, const struct block *block)
{
    pool->memory.live_bytes -= MIN(block->size, pool->memory.live_bytes);
    pool->slack -= MIN(block->slack, pool->slack);
    put_event(writing, (struct event_record){.kind = EVENT_BLOCK_FREE,
                                             .pool = (guint8)pool->memory.pool,
                                             .amount = block->address});
}

static void put_entry(struct writing *writing, struct pool *pool, const struct entry *entry)
{
    writing->now_us = MAX(writing->now_us, entry->time_us);
    pool->summary.has_history |= entry->block != NULL;
    if (entry->block && entry->action == ACTION_ALLOC)
        allocate(writing, pool, entry->block);
    else if (entry->block)
        release(writing, pool, entry->block);
    else if (action_reserves(entry->action))
        pool->reserved += entry->size;
    else if (action_unreserves(entry->action))
        pool->reserved -= MIN(entry->size, pool->reserved);
    else if (entry->action == ACTION_OOM)
        put_with_stack(writing, pool,
                       (struct event_record){.kind = EVENT_OUT_OF_MEMORY,
                                             .amount = entry->size,
                                             .address = entry->address},
                       entry->frames, FALSE);
    pool->memory.cached_bytes = MAX(pool->memory.cached_bytes, pool->reserved);
}

static void put_levels(const struct writing *writing)
{
    for (guint i = 0; i < writing->pool_count; i++)
        trace_writer_memory_level(writing->writer, &writing->pools[i].memory);
}

/* A CUDA graph's replays allocate nothing, so the steps that they run cannot be told apart. */
static void end_step(struct writing *writing, guint64 time_us)
{
    writing->now_us = MAX(writing->now_us, time_us);
    end_backward(writing);
    put_levels(writing);
    put_event(writing, (struct event_record){.kind = EVENT_OPTIMIZER_END});
}

static const struct entry *next_entry(const struct pool *pool)
{
    const GArray *entries = pool->replay->device->entries;
    return pool->next < entries->len ? &g_array_index(entries, struct entry, pool->next) : NULL;
}

static struct pool *earliest_pool(const struct writing *writing)
{
    struct pool *earliest = NULL;
    for (struct pool *pool = writing->pools; pool < writing->pools + writing->pool_count; pool++)
        if (next_entry(pool) &&
            (!earliest || next_entry(pool)->time_us < next_entry(earliest)->time_us))
            earliest = pool;
    return earliest;
}

/* Merges the devices' entries and the optimizer calls by time. PyTorch keeps annotations in a
 * separate buffer, so they may go further back than the entries. An optimizer call ends a step only
 * if there was an entry since the previous call. */
static void put_history(struct writing *writing, const GArray *optimizer_ends)
{
    guint next_end = 0;
    gboolean has_begun = FALSE;
    for (;;) {
        struct pool *pool = earliest_pool(writing);
        guint64 time_us = pool ? next_entry(pool)->time_us : G_MAXUINT64;
        guint first_end = next_end;
        while (next_end < optimizer_ends->len &&
               g_array_index(optimizer_ends, guint64, next_end) < time_us)
            next_end++;
        if (has_begun && next_end > first_end)
            end_step(writing, g_array_index(optimizer_ends, guint64, first_end));
        if (!pool)
            return;
        put_entry(writing, pool, next_entry(pool));
        pool->next++;
        has_begun = TRUE;
    }
}

static void begin_pool(struct writing *writing, struct pool *pool, const Replay *replay)
{
    *pool = (struct pool){
        replay, .reserved = replay->first_reserved,
        .memory = {.pool = replay->device->index, .cached_bytes = replay->first_reserved}};
    for (guint i = 0; i < replay->blocks->len; i++) {
        const struct block *block = replay->blocks->pdata[i];
        if (block->is_earlier && block->is_allocated)
            allocate(writing, pool, block);
    }
    pool->summary.earlier_bytes = pool->memory.live_bytes;
}

/* Decided by the history's first allocation that has frames. With context="state" none has any, so
 * missing frames say nothing about the thread, and the result is FALSE. */
static gboolean is_python_only(SnapshotStacks *stacks, const GPtrArray *replays)
{
    for (guint i = 0; i < replays->len; i++) {
        const GArray *entries = ((const Replay *)replays->pdata[i])->device->entries;
        for (guint j = 0; j < entries->len; j++) {
            const struct entry *entry = &g_array_index(entries, struct entry, j);
            struct snapshot_stack stack =
                snapshot_stack_of(stacks, entry->action == ACTION_ALLOC ? entry->frames : 0);
            if (stack.number)
                return !stack.has_native_frames;
        }
    }
    return FALSE;
}

struct history_summary snapshot_write_events(TraceWriter *writer, SnapshotStacks *stacks,
                                             const GPtrArray *replays, const GArray *optimizer_ends,
                                             guint64 start_us)
{
    g_autofree struct pool *pools = g_new(struct pool, replays->len);
    struct writing writing = {.writer = writer,
                              .stacks = stacks,
                              .pools = pools,
                              .pool_count = replays->len,
                              .start_us = start_us,
                              .now_us = start_us,
                              .is_python_only = is_python_only(stacks, replays)};
    for (guint i = 0; i < replays->len; i++)
        begin_pool(&writing, &pools[i], replays->pdata[i]);
    end_backward(&writing);
    put_history(&writing, optimizer_ends);
    end_backward(&writing);
    put_levels(&writing);
    struct history_summary fullest = {0};
    for (guint i = 0; i < replays->len; i++)
        if (pools[i].summary.peak_bytes > fullest.peak_bytes)
            fullest = pools[i].summary;
    fullest.guessed_autograd = writing.guessed_autograd;
    return fullest;
}
