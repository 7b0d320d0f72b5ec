/* Where the GPU's work is: by module, and by operator within each. */
#pragma once

#include "rank/rank.h"

/* Per step. */
struct work_sums {
    double calls, launches, flops, bytes;
    double weight; /* only for ordering */
};

/* Strings are interned. */
struct work_row {
    const char *module;        /* a class's name, or else the category's */
    const char *file;          /* of the module's forward; NULL for a category */
    const char *operator_name; /* NULL in the row that sums the module */
    struct work_sums sums;
};

/* Each row, and the total, is that of the rank on which it is heaviest. Zero it to start. */
struct work_table {
    GHashTable *rows; /* NULL if no rank has operators */
    struct work_sums total;
    double other_launches; /* per step, that no operator is known to have made */
    guint steps;           /* that the total is the mean of */
    gboolean is_of_steady_steps;
};

void work_table_add_rank(struct work_table *table, const struct rank *rank,
                         double (*weight_of)(const struct op *op));
void work_table_clear(struct work_table *table);

/* Both return a new array of rows, the heaviest first. */
GPtrArray *work_table_modules(const struct work_table *table);
GPtrArray *work_table_operators(const struct work_table *table, const struct work_row *module);
