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
    LEAST_PATIENCE = 3,
    PATIENCES = 4,
    SPEEDS = 8,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct work {
    const void *stream, *event;
} queue[MOST_DEPTH];
static uint64_t queued, completed;
static uint64_t idle_queries; /* since work was last queued */

/* The seed chooses these. */
static uint64_t random_state;
static uint64_t depth; /* how far the host may run ahead; 0 while the mode is off */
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
    if (!switch_is_on(seed))
        return;
    /* Ranks must not lag alike. */
    const char *rank = getenv("RANK");
    random_state = hash_bytes(rank ? hash_bytes(0, rank, strlen(rank)) : 0, seed, strlen(seed));
    depth = (uint64_t)LEAST_DEPTH << random_below(DEPTHS);
    speed = random_below(SPEEDS);
    pthread_atfork(NULL, NULL, reset_after_fork);
}

/* False, with the lock not taken, if the mode is off. */
static bool enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_seed);
    return depth > 0 && pthread_mutex_lock(&lock) == 0;
}

void null_backlog_add(const void *stream, const void *event)
{
    if (!enter())
        return;
    if (queued - completed == depth || (completed < queued && random_below(SPEEDS) < speed))
        completed++;
    queue[queued++ % MOST_DEPTH] = (struct work){stream, event};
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

static bool is_pending(struct work wanted)
{
    if (!enter())
        return false;
    bool pending = end_of(wanted) > completed;
    /* A host that only asks leaves the device time to catch up. */
    if (pending && ++idle_queries >= LEAST_PATIENCE + random_below(PATIENCES))
        completed = queued;
    pthread_mutex_unlock(&lock);
    return pending;
}

bool null_backlog_has_event(const void *event)
{
    return event && is_pending((struct work){.event = event});
}

bool null_backlog_has_stream(const void *stream)
{
    return is_pending((struct work){.stream = stream});
}

void null_backlog_wait_for(const void *event)
{
    if (!event || !enter())
        return;
    completed = end_of((struct work){.event = event});
    pthread_mutex_unlock(&lock);
}

void null_backlog_drain(void)
{
    if (!enter())
        return;
    completed = queued;
    pthread_mutex_unlock(&lock);
}
