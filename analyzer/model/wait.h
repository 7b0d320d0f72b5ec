/* A host thread waiting for the GPU, by whatever call. Each wait belongs to one event, which has
 * its thread, time and duration. classify/waits.c decides which events are waits. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum wait_kind {
    WAIT_NONE = 0,
    WAIT_DEVICE,
    WAIT_STREAM,
    WAIT_EVENT,
    WAIT_BLOCKING_COPY,
    WAIT_PAGEABLE_DOWNLOAD, /* one that was meant not to block */
    WAIT_QUERY_LOOP,
    WAIT_FREE,
    WAIT_KIND_COUNT
};

enum wait_thread {
    THREAD_MAIN,
    THREAD_AUTOGRAD,
    THREAD_OTHER,
};

struct host_wait {
    guint8 kind;            /* enum wait_kind */
    guint8 thread;          /* enum wait_thread, because thread ids differ from run to run */
    bool after_work;        /* GPU work was queued since the thread's last wait */
    bool is_background;     /* its thread holds up no training */
    bool depends_on_timing; /* so it comes and goes between runs of the same code */
    bool follows_query;     /* it waits for what the thread has just asked about */
    guint64 stream; /* as in a trace. A wait for the whole device has TRACE_UNKNOWN_STREAM. */
};

/* Whether it holds up training in every run. Only these can fail a gate. */
static inline gboolean wait_is_steady(const struct host_wait *wait)
{
    return wait->kind != WAIT_NONE && !wait->is_background && !wait->depends_on_timing;
}

static inline gboolean wait_is_stall(const struct host_wait *wait)
{
    return wait_is_steady(wait) && wait->after_work;
}

/* As in the JSON report. */
static inline const char *wait_kind_name(enum wait_kind kind)
{
    static const char *const names[WAIT_KIND_COUNT] = {
        [WAIT_DEVICE] = "device",
        [WAIT_STREAM] = "stream",
        [WAIT_EVENT] = "event",
        [WAIT_BLOCKING_COPY] = "blocking-copy",
        [WAIT_PAGEABLE_DOWNLOAD] = "pageable-download",
        [WAIT_QUERY_LOOP] = "query-loop",
        [WAIT_FREE] = "free",
    };
    return names[kind];
}
