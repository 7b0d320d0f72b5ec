/* How busy a job's GPUs were. */
#pragma once

#include "gpu/activity.h"

enum {
    MOST_GPU_ROWS = 1024 /* of each list */
};

/* Of one device. Each is the mean of a watched step, or with no such steps the sum of all. */
struct gpu_figures {
    guint device;
    guint lane; /* its index in the activity */
    double busy_ns, idle_ns;
    /* The two parts of idle time: it waits for the host, or has no record with work queued. */
    double starved_ns, held_up_ns;
    double at_graphs_ns;      /* the part of held_up_ns that comes before work of a graph */
    double communication_ns;  /* in which it was busy with nothing else */
    double work, unseen_work; /* kernels, copies and memsets; and those that no count includes */
    double category_busy_ns[MAX_CATEGORIES], category_starved_ns[MAX_CATEGORIES];
};

struct gpu_step_row {
    guint step; /* from 1 */
    guint device;
    guint64 busy_ns, idle_ns;
};

/* One device in one window, from the start of its first work to the end of its last. */
struct gpu_window_row {
    struct gpu_window_record window;
    guint device;
    guint64 first_ns, last_ns;
    guint64 busy_ns, communication_ns;
};

/* A rank's busiest device. */
struct gpu_rank_row {
    int rank;
    guint device, steps;
    double busy_ns, idle_ns, starved_ns, communication_ns;
};

/* Zero it to start. All but `ranks` is of one rank: the one whose GPU starves the most. */
struct gpu_times {
    GArray *ranks; /* struct gpu_rank_row; NULL if no rank has GPU times */
    int rank;
    guint steps; /* that were watched and steady */
    gboolean is_whole, is_imported;
    gint64 clock_shift_ns;
    GArray *devices;     /* struct gpu_figures, the busiest first */
    GArray *step_rows;   /* struct gpu_step_row */
    GArray *window_rows; /* struct gpu_window_row */
};

/* If the rank has GPU times, `own` is set to those of its busiest device. TRUE if this rank is now
 * the one that `times` shows. */
gboolean gpu_times_add_rank(struct gpu_times *times, const struct rank *rank,
                            struct gpu_figures *own);
void gpu_times_clear(struct gpu_times *times);

static inline const struct gpu_figures *gpu_figures_at(const struct gpu_times *times, guint index)
{
    return &g_array_index(times->devices, struct gpu_figures, index);
}

/* `ns` as a share of the time that the figures cover, from 0 to 1. */
static inline double gpu_share(const struct gpu_figures *figures, double ns)
{
    double whole_ns = figures->busy_ns + figures->idle_ns;
    return whole_ns > 0 ? MIN(ns / whole_ns, 1) : 0;
}
