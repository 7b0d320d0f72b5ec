/* What one process's GPUs did while they were watched, and when the host waited for them. A window
 * is a time in which the GPU's work was recorded. */
#pragma once

#include "gpu/lane.h"

enum {
    MOST_GPUS = 64 /* of one process */
};

/* The part of one step that lies in one window. */
struct period {
    guint64 host_end_ns, host_begin_ns;
    /* The same on the GPU, which is later when the host is ahead. It runs from when the GPU has
     * finished the step before, until both it and the host have finished this one. No two
     * overlap. */
    guint64 begin_ns, end_ns;
    guint step;
    guint window;    /* its index */
    guint lost;      /* how much of its work has missing or impossible times */
    bool is_counted; /* the figures include it */
};

/* A sync or a blocking copy, by a thread that feeds the GPU. */
struct wait {
    guint64 begin_ns, end_ns;
    const struct event *event;
};

typedef struct gpu_activity {
    GArray *records; /* struct gpu_work_record, on the host's clock */
    GArray *work;    /* struct gpu_work */
    GArray *lanes;   /* struct gpu_lane, one for each device: at least one */
    GArray *windows; /* struct gpu_window_record */
    GArray *periods; /* struct period */
    GArray *waits;   /* struct wait. These three are in order of time. */
    /* How many periods are counted, if each is a steady step. 0 if whole windows are counted. */
    guint steps;
    gboolean is_whole; /* no counted period has lost a record */
    gint64 clock_shift_ns;
} GpuActivity;

/* NULL if it has no GPU work in any window. It borrows from the rank, and adds to its notices. */
GpuActivity *gpu_activity_new(const struct rank *rank);
void gpu_activity_free(GpuActivity *activity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpuActivity, gpu_activity_free)

/* The period in which the work was queued, or NULL. */
struct period *gpu_period_of(const GpuActivity *activity, const struct gpu_work_record *record);

static inline struct period *gpu_period(const GpuActivity *activity, guint index)
{
    return &g_array_index(activity->periods, struct period, index);
}

static inline const struct gpu_lane *gpu_lane(const GpuActivity *activity, guint index)
{
    return &g_array_index(activity->lanes, struct gpu_lane, index);
}

static inline const struct gpu_window_record *gpu_window(const GpuActivity *activity, guint index)
{
    return &g_array_index(activity->windows, struct gpu_window_record, index);
}

static inline const struct wait *gpu_wait(const GpuActivity *activity, guint index)
{
    return &g_array_index(activity->waits, struct wait, index);
}

static inline gboolean gpu_window_is_whole(const struct gpu_window_record *window)
{
    return window->dropped == 0 && window->unfinished == 0;
}

static inline gboolean gpu_period_is_whole(const GpuActivity *activity, const struct period *period)
{
    return period->lost == 0 && gpu_window_is_whole(gpu_window(activity, period->window));
}
