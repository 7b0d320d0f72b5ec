/* The parts of the gate, each of which adds changes and notices to it. */
#pragma once

#include "gate/gate.h"

/* `accepted` has, for each count, what accepted new sites add to it. The first fills it. */
void judge_sites(Gate *gate, const Config *config, double *accepted);
void judge_figures(Gate *gate, const Config *config, const double *accepted);
void judge_job(Gate *gate);
void judge_budgets(Gate *gate, const Config *config);

/* The number that the job gave to the rank which a snapshot has in that place. */
int gate_rank_number(const Gate *gate, guint rank);

/* Interned. */
const char *gate_spread_text(enum unit unit, struct spread spread);

/* Sets the change's place and causes to the functions whose part of the count moved that way.
 * With no `before`, they are those that have the most of it. */
void change_lay_blame(struct change *change, const Snapshot *before, const Snapshot *now,
                      enum counter count, int direction);

/* NULL if that function was not counted. */
const struct gate_calls *calls_named(const Snapshot *snapshot, const char *name);

/* Sets the change's place to a finding's, if one is in the function that --count calls `name`. */
void change_find_function(struct change *change, const Snapshot *snapshot, const char *name);
