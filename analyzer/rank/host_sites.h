/* The training thread's time in the steady steps: in all, and by the line where it is spent. */
#pragma once

#include "classify/origin.h"
#include "rank/steady.h"

/* The mean step. Unlike a median, it shows rare pauses, and its parts add up. */
struct host_means {
    double part_ns[HOST_PART_COUNT];
    double step_ns;
};

/* All zeros without steady steps. */
struct host_means host_means_of(const struct steady *steady);

/* The spans that have one key. */
struct host_site {
    const struct host_span *longest;
    const struct host_span *first_asked; /* or NULL */
    Series ns;                           /* their own time */
    Series asked;                        /* the calls that have SPAN_ASKED_FOR */
    guint64 calls, total_ns;
    guint64 after_work_ns; /* of those that have SPAN_AFTER_WORK */
};

/* Returns what a span's site is known by, or NULL to leave the span out. */
typedef const void *host_site_key_fn(const struct host_span *span);

/* A new array of struct host_site, the costliest first. It borrows the timeline. */
GPtrArray *host_sites_of(const struct steady *steady, host_site_key_fn *key_of);
