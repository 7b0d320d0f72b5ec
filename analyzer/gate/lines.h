/* Compares the lines that share one site's key in two runs, which may differ in length. */
#pragma once

#include "gate/snapshot.h"

struct lines {
    const struct gate_site *sites; /* as sites_sort leaves them */
    guint count;
    guint steps; /* the run's steady ones */
};

struct difference {
    int direction;                /* 1 if they rose, -1 if they fell, else 0 */
    const struct gate_site *site; /* the one to show: the new run's, if it has any */
    const char *doubt;            /* NULL, or why a run was too short to compare that one */
};

/* The mean per step of all together. */
double lines_rate(struct lines lines);

/* `last_step` is that of the earlier run, warm-up included. */
struct difference lines_compare(struct lines before, struct lines now, guint last_step);
