/* What a report with charts needs beyond the usual analysis and the stack totals. It is collected
 * only on request. */
#pragma once

#include "charts/gpu_tracks.h"
#include "charts/host_series.h"
#include "charts/memory_curve.h"
#include "charts/step_series.h"
#include "tables/counters.h"

struct rank_row {
    int rank; /* or -1 */
    guint steady_steps;
    struct counters per_step;
    double step_ns;
    guint64 peak_bytes;
};

typedef struct charts {
    struct step_series steps;
    struct host_series host;
    struct memory_curve memory;
    GArray *ranks;      /* struct rank_row, in order */
    GArray *gpu_tracks; /* struct gpu_track, of the rank whose GPU times are shown; or NULL */
} Charts;

Charts *charts_new(void);
void charts_add_rank(Charts *charts, const struct rank *rank, const struct counters *per_step);

/* The GPU tracks are of one rank. This replaces them with those of the rank that `times` shows. */
void charts_show_gpu(Charts *charts, const GpuActivity *activity, const struct gpu_times *times);

void charts_free(Charts *charts);
