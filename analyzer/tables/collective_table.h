/* The job's collectives by line and by kind of group, and where each rank of a failed job stopped.
 */
#pragma once

#include "rank/rank.h"

/* Per step, for the rank that moves the most; with no steady steps, for its whole run. */
struct collective_row {
    const struct origin *origin;
    enum collective_operation operation;
    guint group_size, hosts; /* 0 if the group is not known */
    double calls, bytes;
    double near_bytes, far_bytes; /* exchanged with ranks on this host, and on others */
    gboolean lacks_size;
};

/* The last collective that some ranks called, which shows where a hung job stopped. */
struct last_collective {
    const struct origin *origin; /* NULL if there was none */
    enum collective_operation operation;
    guint64 bytes;
    guint group_size;
    guint number; /* from 1, among its group's */
    guint step;
    gboolean ended_well;
    GArray *ranks; /* int: those that stopped at the same place */
};

struct collective_table {
    GArray *rows; /* struct collective_row, most bytes across hosts first */
    GArray *last; /* struct last_collective, in the order of their first ranks */
};

struct collective_table collective_table_new(void);
void collective_table_add_rank(struct collective_table *table, const struct rank *rank);

/* Sorts the rows, and empties `last` unless a rank of a job with collectives did not end well. */
void collective_table_settle(struct collective_table *table);

void collective_table_clear(struct collective_table *table);
