/* Which events are waits for the GPU, as far as one record tells. The tail of a trace counts by
 * this. Where there are stacks, the analyzer refines it. */
#pragma once

#include <stdbool.h>

#include "format/trace_format.h"

/* On disk, in the rows of a tail. */
enum wait_sort {
    WAIT_SORT_NONE = 0,
    WAIT_SORT_IDLE = 1,  /* no GPU work was queued since the thread's last wait */
    WAIT_SORT_STALL = 2, /* some was */
    WAIT_SORT_POLLED = 3,
    WAIT_SORT_BACKGROUND = 4,
};

static inline bool trace_event_is_sync(const struct event_record *event)
{
    return event->kind == EVENT_SYNC_STREAM || event->kind == EVENT_SYNC_DEVICE ||
           event->kind == EVENT_SYNC_EVENT;
}

/* The waits that every trace counts, with or without PROCESS_SEES_ALL_WAITS. */
static inline bool trace_event_is_blocking_call(const struct event_record *event)
{
    bool is_host_copy = event->kind == EVENT_COPY_H2D || event->kind == EVENT_COPY_D2H;
    return trace_event_is_sync(event) || (is_host_copy && !(event->flags & EVENT_ASYNC));
}

/* Such a copy always waits, since CUDA stages it through a buffer and returns once the bytes have
 * arrived. */
static inline bool trace_event_is_pageable_download(const struct event_record *event)
{
    return event->kind == EVENT_COPY_D2H && event->flags & EVENT_PAGEABLE;
}

static inline bool trace_event_is_waiting_free(const struct event_record *event)
{
    return (event->kind == EVENT_DEVICE_FREE || event->kind == EVENT_PINNED_FREE) &&
           !(event->flags & EVENT_ASYNC);
}

static inline bool trace_event_waits(const struct event_record *event)
{
    return trace_event_is_blocking_call(event) || trace_event_is_pageable_download(event) ||
           trace_event_is_waiting_free(event) || event->kind == EVENT_QUERY_LOOP;
}

static inline enum wait_sort trace_wait_sort(const struct event_record *event, bool sees_all_waits)
{
    bool waits = sees_all_waits ? trace_event_waits(event) : trace_event_is_blocking_call(event);
    if (!waits || event->flags & EVENT_SAME_WAIT)
        return WAIT_SORT_NONE;
    if (event->flags & EVENT_BACKGROUND)
        return WAIT_SORT_BACKGROUND;
    if (event->flags & EVENT_POLLED)
        return WAIT_SORT_POLLED;
    return event->flags & EVENT_AFTER_WORK ? WAIT_SORT_STALL : WAIT_SORT_IDLE;
}

/* What a tail counts as STEP_SYNCS. */
static inline bool wait_sort_is_steady(enum wait_sort sort)
{
    return sort == WAIT_SORT_IDLE || sort == WAIT_SORT_STALL;
}
