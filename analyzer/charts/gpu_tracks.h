/* What the GPUs did over time, in a fixed amount of memory however many kernels they ran. */
#pragma once

#include "gpu/times.h"

enum {
    GPU_TRACK_BINS = 360,
    MOST_TRACKED_GPUS = 8,
};

struct gpu_bin {
    guint64 length_ns;
    guint64 blocked_ns; /* the host's */
    guint64 busy_ns[MAX_CATEGORIES];
};

/* One device, in one step or in all the watched time laid end to end. */
struct gpu_track {
    guint device;
    guint step; /* from 1; 0 for all */
    guint bin_count;
    struct gpu_bin bins[GPU_TRACK_BINS];
};

/* An array of struct gpu_track. `times` must be showing this activity's rank. */
GArray *gpu_tracks_of(const GpuActivity *activity, const struct gpu_times *times);
