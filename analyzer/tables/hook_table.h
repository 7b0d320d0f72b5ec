/* What each autograd hook costs. Figures are per step; with no steady steps, for the whole run. */
#pragma once

#include "rank/rank.h"

struct hook_row {
    struct hook hook;
    double invocations;
    double host_ns;
    double host_allocs;
    double syncs;
    double collectives;
};

struct hook_table {
    GArray *rows; /* struct hook_row, slowest first; each from the rank where it is slowest */
    double passes;
    double phases; /* those passes, and the re-entrant ones inside them */
};

struct hook_table hook_table_new(void);
void hook_table_add_rank(struct hook_table *table, const struct rank *rank);
void hook_table_clear(struct hook_table *table);

/* The invocations and host allocations per step of all of one rank's hooks together. */
void hook_totals(const struct rank *rank, struct spread *invocations, struct spread *host_allocs);

/* The time in one hook, by its number, from steps in which it was not slowed by tracing. */
double hook_host_ns(const struct rank *rank, guint hook);

const char *hook_kind_name(enum hook_kind kind);
