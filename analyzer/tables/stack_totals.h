/* What each stack of a job costs: the weights of a flame graph. */
#pragma once

#include "rank/rank.h"

enum weight {
    WEIGHT_SYNCS,
    WEIGHT_BLOCKED_NS,   /* means nothing unless the device is a GPU */
    WEIGHT_COPIED_BYTES, /* between host and device, either way */
    WEIGHT_COLLECTIVE_BYTES,
    WEIGHT_LAUNCHES,
    WEIGHT_TENSOR_BYTES,
    WEIGHT_HOST_ALLOCS, /* estimated from samples */
    WEIGHT_COUNT
};

/* "syncs", "blocked_ns", "copied_bytes", ... */
extern const char *const weight_names[WEIGHT_COUNT];

/* What one event adds to each weight. */
void weigh_event(const struct event *event, guint64 amounts[WEIGHT_COUNT]);

struct stack_total {
    const struct stack *stack; /* NULL for what was recorded without one */
    guint category;
    double weights[WEIGHT_COUNT];
};

/* Once settled, a weight is the mean per steady step of the mean rank, or per examined step if only
 * those have its stacks. Ranks without steady steps are left out. If no rank has any, it is the sum
 * over the whole run and all ranks. */
typedef struct stack_totals {
    GPtrArray *rows; /* struct stack_total, in the order first seen */
    guint steady_ranks;
    GHashTable *index;
} StackTotals;

StackTotals *stack_totals_new(void);
void stack_totals_add_rank(StackTotals *totals, const struct rank *rank);

/* Call once, when all ranks are added. */
void stack_totals_settle(StackTotals *totals);

void stack_totals_free(StackTotals *totals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackTotals, stack_totals_free)
