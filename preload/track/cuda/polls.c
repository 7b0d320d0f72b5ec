#include "track/cuda/polls.h"

#include <stdatomic.h>

#include "base/compiler.h"
#include "base/config.h"
#include "base/hash.h"
#include "stack/stack.h"
#include "track/cuda/streams.h"
#include "track/cuda/waits.h"
#include "track/events/events.h"
#include "write/recorder.h"

enum {
    KEPT_HANDLES = 16,
    KEPT_LOOPS = 128,
    /* Code that only checks may ask twice in a row, as when two callbacks share a helper. */
    LEAST_REFUSALS = 3,
    LOOP_FRAMES = 6, /* enough to reach the job's line through a library's wrappers */
};

/* An event or stream that the thread has asked about. */
struct asked {
    uintptr_t handle;
    uint64_t busy_at; /* the instruction that was last told "not ready", or 0 */
    uint64_t busy_since_ns;
    uint64_t refusals;
};

static THREAD_LOCAL struct {
    struct asked asked[KEPT_HANDLES];
    uint64_t count;
    bool found_busy;
    struct event_record loop; /* its kind is 0 if there is none to record */
} run;

/* The lines that have been seen to loop. Whether one finds the GPU done at its first query is a
 * matter of timing, so it then counts as well, as a sync does that has nothing to wait for. */
static struct {
    _Atomic(const void *) caller;
    _Atomic uint64_t line;
} loops[KEPT_LOOPS];
static atomic_size_t loop_count;

static struct asked *find(uintptr_t handle)
{
    for (uint64_t i = 0; i < run.count; i++)
        if (run.asked[i].handle == handle)
            return &run.asked[i];
    return NULL;
}

/* One that is still busy may be what a loop is waiting for, so it is the last to make way. */
static struct asked *entry_to_reuse(void)
{
    struct asked *asked = run.asked;
    while (asked->busy_at && asked < run.asked + KEPT_HANDLES - 1)
        asked++;
    return asked;
}

static struct asked *entry_for(uintptr_t handle)
{
    struct asked *asked = find(handle);
    if (!asked) {
        asked = run.count < KEPT_HANDLES ? &run.asked[run.count++] : entry_to_reuse();
        *asked = (struct asked){.handle = handle};
    }
    return asked;
}

static uint64_t position_of(const struct query *query, enum python_precision precision)
{
    return hash_word(stack_python_position(LOOP_FRAMES, precision), (uintptr_t)query->caller) | 1;
}

static bool is_known_loop(const struct query *query)
{
    uint64_t line = 0;
    for (size_t i = 0; i < loop_count && i < KEPT_LOOPS; i++) {
        if (loops[i].caller != query->caller)
            continue;
        line = line ? line : position_of(query, BY_LINE);
        if (loops[i].line == line)
            return true;
    }
    return false;
}

static void remember_loop(const struct query *query)
{
    size_t index = loop_count < KEPT_LOOPS ? loop_count++ : KEPT_LOOPS;
    if (index < KEPT_LOOPS) {
        loops[index].line = position_of(query, BY_LINE);
        loops[index].caller = query->caller;
    }
}

/* For a query that was told "done". Two lines that each ask once are no loop. */
static bool ends_loop(const struct query *query, const struct asked *asked)
{
    if (is_known_loop(query))
        return true;
    if (asked->refusals < LEAST_REFUSALS || asked->busy_at != position_of(query, BY_INSTRUCTION))
        return false;
    remember_loop(query);
    return true;
}

static void extend_loop(const struct query *query, const struct asked *asked)
{
    uint64_t now_ns = elapsed_ns();
    if (!run.loop.kind) {
        bool overlaps = query->event && streams_event_overlaps_copy(query->event);
        uintptr_t stream = query->event ? streams_of_event(query->event) : query->stream;
        run.loop = (struct event_record){.kind = EVENT_QUERY_LOOP,
                                         .flags = overlaps ? EVENT_AWAITS_COPY : 0,
                                         .time_ns = asked->busy_at ? asked->busy_since_ns : now_ns,
                                         .stream = streams_on_disk(stream)};
        waits_describe(&run.loop);
        events_locate(&run.loop, query->call);
    }
    run.loop.duration_ns = now_ns - run.loop.time_ns;
}

void polls_note(const struct query *query)
{
    struct asked *asked = entry_for(query->event ? (uintptr_t)query->event : query->stream);
    run.found_busy |= !query->is_done;
    if (!waits_thread_uses_gpu())
        return;
    if (query->is_done && ends_loop(query, asked))
        extend_loop(query, asked);
    if (!query->is_done && !asked->busy_at)
        asked->busy_since_ns = elapsed_ns();
    asked->refusals = query->is_done ? 0 : asked->refusals + 1;
    asked->busy_at = query->is_done ? 0 : position_of(query, BY_INSTRUCTION);
}

void polls_record_loop(void)
{
    if (run.loop.kind)
        recorder_write(RECORD_EVENT, &run.loop, sizeof run.loop);
    run.loop.kind = 0;
}

void polls_end(void)
{
    polls_record_loop();
    run.count = 0;
    run.found_busy = false;
}

bool polls_asked_about(uintptr_t handle)
{
    return find(handle) != NULL;
}

bool polls_found_gpu_busy(void)
{
    return run.found_busy;
}

/* The loop has a stack of the parent's trace. */
void polls_reset_after_fork(void)
{
    run.loop.kind = 0;
    polls_end();
}
