#include "nulldev/runtime/backlog.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/hash.h"
#include "format/launch.h"

enum {
    LEAST_DEPTH = 32,
    DEPTHS = 6, /* each twice the one before */
    MOST_DEPTH = LEAST_DEPTH << (DEPTHS - 1),
    REFUSALS = 2, /* with no seed, how often one piece of work is "not ready" */
    LEAST_PATIENCE = 3,
    PATIENCES = 4,
    SPEEDS = 8,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct work {
    const void *stream, *event;
    unsigned refusals;
} queue[MOST_DEPTH];
static uint64_t queued, completed;
static uint64_t idle_queries; /* since work was last queued */

static _Thread_local bool has_queued;

/* The seed chooses these. */
static bool is_seeded;
static uint64_t random_state;
static uint64_t depth = MOST_DEPTH; /* how far the host may run ahead */
static uint64_t speed; /* for SPEEDS pieces of work that are queued, this many complete */

static uint64_t random_below(uint64_t limit)
{
    random_state = hash_word(random_state, limit);
    return random_state % limit;
}

static void reset_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    completed = queued;
}

static void read_seed(void)
{
    const char *seed = getenv(VARIABLE_NULL_LATE_EVENTS);
    pthread_atfork(NULL, NULL, reset_after_fork);
    is_seeded = switch_is_on(seed);
    if (!is_seeded)
        return;
    /* Ranks must not lag alike. */
    const char *rank = getenv("RANK");
    random_state = hash_bytes(rank ? hash_bytes(0, rank, strlen(rank)) : 0, seed, strlen(seed));
    depth = (uint64_t)LEAST_DEPTH << random_below(DEPTHS);
    speed = random_below(SPEEDS);
}

static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_seed);
    pthread_mutex_lock(&lock);
}

void null_backlog_add(const void *stream, const void *event)
{
    has_queued = true;
    enter();
    if (queued - completed == depth ||
        (is_seeded && completed < queued && random_below(SPEEDS) < speed))
        completed++;
    queue[queued++ % MOST_DEPTH] = (struct work){stream, event, 0};
    idle_queries = 0;
    pthread_mutex_unlock(&lock);
}

/* What `completed` must reach for the event, or else the stream, to be done. */
static uint64_t end_of(struct work wanted)
{
    uint64_t end = queued;
    for (; end > completed; end--) {
        const struct work *work = &queue[(end - 1) % MOST_DEPTH];
        if (wanted.event ? work->event == wanted.event : work->stream == wanted.stream)
            break;
    }
    return end;
}

/* A host that only asks leaves the device time to catch up. */
static bool refuses_at_random(void)
{
    if (++idle_queries >= LEAST_PATIENCE + random_below(PATIENCES))
        completed = queued;
    return true;
}

static bool refuses_steadily(uint64_t end, bool is_timer)
{
    /* A thread that only watches, as NCCL's watchdog does, asks by the clock. It must not change
     * what the others are told. */
    if (!has_queued)
        return false;
    /* Jobs read a timer a step later with no sync, which fails if it is not ready. */
    if (is_timer && end < queued) {
        completed = end;
        return false;
    }
    if (++queue[(end - 1) % MOST_DEPTH].refusals == REFUSALS)
        completed = queued;
    return true;
}

static bool is_pending(struct work wanted, bool is_timer)
{
    enter();
    uint64_t end = end_of(wanted);
    bool pending =
        end > completed && (is_seeded ? refuses_at_random() : refuses_steadily(end, is_timer));
    pthread_mutex_unlock(&lock);
    return pending;
}

bool null_backlog_has_event(const void *event, bool is_timer)
{
    return event && is_pending((struct work){.event = event}, is_timer);
}

bool null_backlog_has_stream(const void *stream)
{
    return is_pending((struct work){.stream = stream}, false);
}

void null_backlog_wait_for(const void *event)
{
    if (!event)
        return;
    enter();
    completed = end_of((struct work){.event = event});
    pthread_mutex_unlock(&lock);
}

void null_backlog_drain(void)
{
    enter();
    completed = queued;
    pthread_mutex_unlock(&lock);
}
