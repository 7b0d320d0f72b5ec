/* What one process's GPUs did, the periods in which all of that is known, and the host's waits. */
#pragma once

#include "gpu/lane.h"

enum {
    MOST_GPUS = 64 /* of one process */
};

/* The part of one step that lies in one window. */
struct period {
    guint64 host_end_ns, host_begin_ns;
    /* The GPU's turn, which comes later when the host is ahead. No two overlap. */
    guint64 begin_ns, end_ns;
    guint step;
    guint window; /* its index */
    guint lost;   /* work of its own that has no times to believe */
    bool counts;  /* towards the figures */
};

/* A sync or a blocking copy, by a thread that feeds the GPU. */
struct wait {
    guint64 begin_ns, end_ns;
    const struct event *event;
};

typedef struct gpu_activity {
    GArray *records; /* struct gpu_work_record, on the host's clock */
    GArray *work;    /* struct gpu_work */
    GArray *lanes;   /* struct gpu_lane: at least one */
    GArray *windows; /* struct gpu_window_record */
    GArray *periods; /* struct period */
    GArray *waits;   /* struct wait. These three are in order of time. */
    /* The periods that count, if each is a steady step. 0 if they are whole windows. */
    guint steps;
    gboolean is_whole; /* no record is missing from them */
    gint64 clock_shift_ns;
} GpuActivity;

/* NULL if it has no GPU work in any window. It borrows from the rank, and adds to its notices. */
GpuActivity *gpu_activity_new(const struct rank *rank);
void gpu_activity_free(GpuActivity *activity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpuActivity, gpu_activity_free)

/* The one in which the work was queued, or NULL. */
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
