/* What one device was doing at each moment, over all of its streams. */
#pragma once

#include "gpu/work.h"

enum gpu_state {
    GPU_COMPUTING,     /* or copying */
    GPU_COMMUNICATING, /* and nothing else */
    GPU_STARVING,      /* idle, until the host gives it more */
    GPU_HELD_UP,       /* no record, though its next work was queued well before */
    GPU_STATE_COUNT
};

/* A time in which the device stays in one state. */
struct stretch {
    guint64 end_ns;    /* it begins where the one before ends */
    guint32 next_work; /* the index of the first work that starts later */
    guint8 state;
    guint8 category; /* if it is idle, that of the work which ends it */
};

struct gpu_lane {
    const struct gpu_work *work; /* borrowed, in order of start */
    guint work_count;
    GArray *stretches; /* they cover all time */
};

struct gpu_lane gpu_lane_of(const struct gpu_work *work, guint count);
void gpu_lane_clear(void *lane);

/* Zero it to start. */
struct gpu_usage {
    guint64 states[GPU_STATE_COUNT];
    guint64 at_graphs_ns; /* held up before work of a graph */
    /* By category, and each may be NULL. A moment goes to only one category, so NET has
     * communication only where nothing else runs. */
    guint64 *busy, *starved;
};

/* Adds the time between two moments to `usage`. */
void gpu_lane_measure(const struct gpu_lane *lane, guint64 begin_ns, guint64 end_ns,
                      struct gpu_usage *usage);

/* If the device is idle at `time_ns` and its next work was queued before then, the start of that
 * work. Otherwise `time_ns`. */
guint64 gpu_lane_after_launch(const struct gpu_lane *lane, guint64 time_ns);

static inline guint64 gpu_busy_ns(const struct gpu_usage *usage)
{
    return usage->states[GPU_COMPUTING] + usage->states[GPU_COMMUNICATING];
}

static inline guint64 gpu_idle_ns(const struct gpu_usage *usage)
{
    return usage->states[GPU_STARVING] + usage->states[GPU_HELD_UP];
}
