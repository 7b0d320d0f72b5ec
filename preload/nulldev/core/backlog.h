/* Makes the device seem to lag behind the host, as a GPU does, so that a job's loop of queries
 * really loops. Thread-safe.
 *
 * Work still runs when it is queued: only the answers to queries are late. All streams share one
 * queue, which is an order that a GPU could take. By default the lag is the least that shows a
 * loop, and the same in every run. With a seed it is long and uneven, to test what must not depend
 * on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct null_work {
    const void *stream;
    const void *event;
    size_t owner; /* tells the code that created an event from other code; 0 for other work */
    bool is_timer;
};

/* A kernel, copy or memset. */
void null_backlog_add(const void *stream);
void null_backlog_add_event(struct null_work work);

/* True while the work is not done. Each query moves the device on, so a polling loop always
 * ends. */
bool null_backlog_has_event(const void *event);
bool null_backlog_has_stream(const void *stream);

/* Completes the event and all that was queued before it. */
void null_backlog_wait_for(const void *event);
void null_backlog_drain(void);
