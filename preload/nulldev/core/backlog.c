#include "nulldev/core/backlog.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/launch.h"

enum {
    LEAST_DEPTH = 32,
    DEPTHS = 6, /* each twice the one before */
    MOST_DEPTH = LEAST_DEPTH << (DEPTHS - 1),
    /* A loop asks until it is done, and code that only checks a few times gives up before. */
    MOST_REFUSALS = 8,
    /* Queries with nothing queued between them are one round. */
    MOST_ROUNDS = 2,
    TIMER_NS = 1000000,
    LEAST_PATIENCE = 3,
    PATIENCES = 4,
    SPEEDS = 8,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    struct null_work work;
    uint64_t queued_ns;  /* of a timer */
    uint64_t refused_at; /* what `queued` was in its latest round */
    unsigned refusals, rounds;
    bool is_done; /* ahead of `completed` */
} queue[MOST_DEPTH];
static uint64_t queued, completed;
static _Thread_local bool has_queued;

/* With a seed, a second device works through the same queue. Work is done once both are past it. */
static struct {
    uint64_t depth; /* how far the host may run ahead; 0 with no seed */
    uint64_t speed; /* for SPEEDS pieces of work that are queued, this many complete */
    uint64_t completed;
    uint64_t idle_queries; /* since work was last queued */
    uint64_t random_state;
} late;

static uint64_t random_below(uint64_t limit)
{
    late.random_state = hash_word(late.random_state, limit);
    return late.random_state % limit;
}

static void reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    completed = late.completed = queued;
}

static void start(void)
{
    const char *seed = getenv(VARIABLE_NULL_LATE_EVENTS);
    pthread_atfork(NULL, NULL, reset_after_fork);
    if (!switch_is_on(seed))
        return;
    /* Ranks must not lag alike. */
    const char *rank = getenv("RANK");
    late.random_state =
        hash_bytes(rank ? hash_bytes(0, rank, strlen(rank)) : 0, seed, strlen(seed));
    late.depth = (uint64_t)LEAST_DEPTH << random_below(DEPTHS);
    late.speed = random_below(SPEEDS);
}

static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    pthread_mutex_lock(&lock);
}

static void advance_late_device(void)
{
    if (queued - late.completed == late.depth ||
        (late.completed < queued && random_below(SPEEDS) < late.speed))
        late.completed++;
    late.idle_queries = 0;
}

void null_backlog_add_event(struct null_work work)
{
    has_queued = true;
    enter();
    completed += queued - completed == MOST_DEPTH;
    if (late.depth)
        advance_late_device();
    queue[queued++ % MOST_DEPTH] =
        (struct entry){work, .queued_ns = work.is_timer ? clock_ns(CLOCK_MONOTONIC) : 0};
    pthread_mutex_unlock(&lock);
}

void null_backlog_add(const void *stream)
{
    null_backlog_add_event((struct null_work){.stream = stream});
}

/* What must be completed for the event, or else the stream, to be done: `done` if it is already. */
static uint64_t end_of(struct null_work wanted, uint64_t done)
{
    uint64_t end = queued;
    for (; end > done; end--) {
        const struct null_work *work = &queue[(end - 1) % MOST_DEPTH].work;
        if (wanted.event ? work->event == wanted.event : work->stream == wanted.stream)
            break;
    }
    return end;
}

/* A cache goes through its own events in order, and must not fall further and further behind. But
 * its queries must leave the job's later events as they are, or a loop on those would not loop. */
static void complete(uint64_t end)
{
    size_t owner = queue[(end - 1) % MOST_DEPTH].work.owner;
    completed = end;
    for (; owner && end < queued; end++)
        queue[end % MOST_DEPTH].is_done |= queue[end % MOST_DEPTH].work.owner == owner;
}

/* Jobs read a timer a step later with no sync, which fails if it is not ready. */
static bool is_old_timer(const struct entry *entry, uint64_t end)
{
    return entry->work.is_timer && entry->refusals == 0 &&
           (end < queued || clock_ns(CLOCK_MONOTONIC) - entry->queued_ns > TIMER_NS);
}

static bool is_pending_steadily(struct null_work wanted)
{
    uint64_t end = end_of(wanted, completed);
    struct entry *entry = &queue[(end - 1) % MOST_DEPTH];
    /* A thread that only watches, as NCCL's watchdog does, asks by the clock. It must not change
     * what the others are told. */
    if (end == completed || entry->is_done || !has_queued)
        return false;
    if (wanted.event && is_old_timer(entry, end)) {
        completed = end;
        return false;
    }
    entry->rounds += entry->refused_at != queued;
    entry->refused_at = queued;
    if (entry->rounds <= MOST_ROUNDS && entry->refusals++ < MOST_REFUSALS)
        return true;
    complete(end);
    return false;
}

static bool is_pending_late(struct null_work wanted)
{
    bool pending = late.depth && end_of(wanted, late.completed) > late.completed;
    /* A host that only asks leaves the device time to catch up. */
    if (pending && ++late.idle_queries >= LEAST_PATIENCE + random_below(PATIENCES))
        late.completed = queued;
    return pending;
}

static bool is_pending(struct null_work wanted)
{
    enter();
    bool is_late = is_pending_late(wanted);
    bool pending = is_pending_steadily(wanted) || is_late;
    pthread_mutex_unlock(&lock);
    return pending;
}

bool null_backlog_has_event(const void *event)
{
    return event && is_pending((struct null_work){.event = event});
}

bool null_backlog_has_stream(const void *stream)
{
    return is_pending((struct null_work){.stream = stream});
}

void null_backlog_wait_for(const void *event)
{
    if (!event)
        return;
    enter();
    completed = end_of((struct null_work){.event = event}, completed);
    if (late.depth)
        late.completed = end_of((struct null_work){.event = event}, late.completed);
    pthread_mutex_unlock(&lock);
}

void null_backlog_drain(void)
{
    enter();
    completed = late.completed = queued;
    pthread_mutex_unlock(&lock);
}
