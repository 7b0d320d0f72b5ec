/* The kernels that are launched through the driver, and so have names. */
#pragma once

#include "rank/rank.h"

struct kernel_row {
    const char *name;
    const struct origin *origin; /* of its first launch */
    double per_step;             /* the mean of examined steady steps, on the worst rank */
};

/* It has a row for each kernel, line and category. */
GHashTable *kernel_table_new(void);
void kernel_table_add_rank(GHashTable *table, const struct rank *rank);

/* Its rows, the most launched first. Free only the list. */
GList *kernel_table_list(GHashTable *table);
