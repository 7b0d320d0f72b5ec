/* The training thread's time along the run, and by rank. Memory does not grow with the steps. */
#pragma once

#include "charts/step_series.h"
#include "tables/host_table.h"

/* The steady steps among those that a bar or a cell covers. */
struct host_sum {
    guint64 steps;
    guint64 part_ns[HOST_PART_COUNT];
};

struct host_bar {
    struct host_sum sum; /* of all ranks */
    /* Its longest step, which the mean would hide. */
    struct host_step longest;
    guint step; /* from 1; 0 if the bar is empty */
    int rank;
    enum step_kind kind;
};

enum {
    HOST_COLUMNS = 32
};

/* One rank in the heat map. */
struct host_strip {
    int rank;        /* or -1 */
    guint doublings; /* a cell covers 1 << doublings steps */
    struct host_sum cells[HOST_COLUMNS];
};

/* Zero it to start. */
struct host_series {
    guint steps;     /* of the longest rank */
    guint doublings; /* a bar covers 1 << doublings steps */
    struct host_bar bars[MOST_BARS];
    GArray *strips; /* struct host_strip, in order; or NULL */
};

void host_series_add_rank(struct host_series *series, const struct rank *rank);
void host_series_clear(struct host_series *series);

/* The fewest doublings with which so many columns cover the steps. */
guint doublings_to_fit(guint steps, guint columns);

/* A column of a strip, once its cells are widened to `doublings`. */
struct host_sum host_strip_cell(const struct host_strip *strip, guint doublings, guint column);
