#include "nulldev/core/backlog.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/launch.h"

enum {
    MIN_DEPTH = 32,
    DEPTH_CHOICES = 6, /* each twice the one before */
    MAX_DEPTH = MIN_DEPTH << (DEPTH_CHOICES - 1),
    /* How often an event is "not ready". A loop asks until it is done, and code that only checks
     * gives up sooner. A loop's query cannot be told from a cache's, so both get this answer. */
    MAX_NOT_READY = 8,
    /* Queries with nothing queued between them are one round. */
    MAX_ROUNDS = 2,
    TIMER_NS = 1000000,
    MIN_IDLE_QUERIES = 3,
    IDLE_QUERY_CHOICES = 4,
    SPEEDS = 8,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry {
    struct null_work work;
    uint64_t queued_ns;            /* of a timer */
    uint64_t queued_at_last_round; /* what `queued` was in its latest round */
    unsigned not_ready_count, rounds;
    bool is_done; /* ahead of `completed` */
} queue[MAX_DEPTH];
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
    /* Each rank gets a different lag from the same seed. */
    const char *rank = getenv("RANK");
    late.random_state =
        hash_bytes(rank ? hash_bytes(0, rank, strlen(rank)) : 0, seed, strlen(seed));
    late.depth = (uint64_t)MIN_DEPTH << random_below(DEPTH_CHOICES);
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
    if (queued - completed == MAX_DEPTH)
        completed++;
    if (late.depth)
        advance_late_device();
    queue[queued++ % MAX_DEPTH] =
        (struct entry){work, .queued_ns = work.is_timer ? clock_ns(CLOCK_MONOTONIC) : 0};
    pthread_mutex_unlock(&lock);
}

void null_backlog_add(const void *stream)
{
    null_backlog_add_event((struct null_work){.stream = stream});
}

/* The position in the queue just past the event, or else past the stream's last work. Returns
 * `done` if that is before it. */
static uint64_t end_of(struct null_work wanted, uint64_t done)
{
    uint64_t end = queued;
    for (; end > done; end--) {
        const struct null_work *work = &queue[(end - 1) % MAX_DEPTH].work;
        if (wanted.event ? work->event == wanted.event : work->stream == wanted.stream)
            break;
    }
    return end;
}

/* Completes the queue up to `end`, and also the later events that the same code created. A cache
 * that queries its events in order then keeps up. The job's own later events stay pending, so that
 * a loop on one of them still loops. */
static void complete(uint64_t end)
{
    size_t owner = queue[(end - 1) % MAX_DEPTH].work.owner;
    completed = end;
    for (; owner && end < queued; end++)
        queue[end % MAX_DEPTH].is_done |= queue[end % MAX_DEPTH].work.owner == owner;
}

/* Jobs often read a timing event a step later with no sync, and that would fail if it were not
 * ready. The price is that a loop of queries on such an event is hidden once later work is
 * queued. */
static bool is_old_timer(const struct entry *entry, uint64_t end)
{
    return entry->work.is_timer && entry->not_ready_count == 0 &&
           (end < queued || clock_ns(CLOCK_MONOTONIC) - entry->queued_ns > TIMER_NS);
}

static bool is_pending_by_default(struct null_work wanted)
{
    uint64_t end = end_of(wanted, completed);
    struct entry *entry = &queue[(end - 1) % MAX_DEPTH];
    /* A thread that queues nothing, such as NCCL's watchdog, queries on a timer. It is told "done",
     * and must not change what other threads are told. */
    if (end == completed || entry->is_done || !has_queued)
        return false;
    if (wanted.event && is_old_timer(entry, end)) {
        completed = end;
        return false;
    }
    if (entry->queued_at_last_round != queued)
        entry->rounds++;
    entry->queued_at_last_round = queued;
    if (entry->rounds <= MAX_ROUNDS && entry->not_ready_count++ < MAX_NOT_READY)
        return true;
    complete(end);
    return false;
}

static bool is_pending_with_seed(struct null_work wanted)
{
    bool pending = late.depth && end_of(wanted, late.completed) > late.completed;
    /* If the host keeps querying and queues nothing, the device catches up. */
    if (pending && ++late.idle_queries >= MIN_IDLE_QUERIES + random_below(IDLE_QUERY_CHOICES))
        late.completed = queued;
    return pending;
}

static bool is_pending(struct null_work wanted)
{
    enter();
    bool is_late = is_pending_with_seed(wanted);
    bool pending = is_pending_by_default(wanted) || is_late;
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
