/* The parts of the gate, each of which adds changes and notices to it. */
#pragma once

#include "gate/gate.h"

/* By how much each measure may rise because of what happened to sites. */
struct allowance {
    double accepted[MEASURE_COUNT];  /* what accepted new sites add */
    double traded[MEASURE_COUNT];    /* the kernels that took the place of a sync */
    double unadopted[MEASURE_COUNT]; /* what the baseline's release did not count */
};

void judge_sites(Gate *gate, struct allowance *allowance);
void judge_figures(Gate *gate, const Config *config, const struct allowance *allowance);
void judge_budgets(Gate *gate, const Config *config);

/* With no baseline. */
void judge_findings(Gate *gate);

/* Interned. */
const char *gate_spread_text(enum unit unit, struct spread spread);

/* Sets the change's place and causes to the functions whose part of the measure moved that way.
 * With no `before`, they are those that have the most of it. */
void change_lay_blame(struct change *change, const Snapshot *before, const Snapshot *now,
                      enum measure measure, int direction);

/* A function's part of a measure, in a snapshot that may be NULL. `home` is the one that the place
 * is from. */
double function_value(const Snapshot *snapshot, const Snapshot *home, const struct place *place,
                      enum measure measure);

/* NULL if that function was not counted. */
const struct gate_calls *calls_named(const Snapshot *snapshot, const char *name);

/* Sets the change's place to a finding's, if one is in the function that --count calls `name`. */
void change_find_function(struct change *change, const Snapshot *snapshot, const char *name);
