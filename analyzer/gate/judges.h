/* The parts of the gate, each of which adds changes and notices to it. */
#pragma once

#include "gate/gate.h"

/* How much each count may rise because of what happened to sites. */
struct allowance {
    double counts[COUNT_TABLE_SIZE];
};

struct allowance judge_sites(Gate *gate, const Config *config);
void judge_figures(Gate *gate, const Config *config, struct allowance allowance);
void judge_budgets(Gate *gate, const Config *config);

/* Sets the change's place and causes to the functions whose part of the count moved with it. With
 * no `before`, they are those that have the most of it. */
void change_lay_blame(struct change *change, const Digest *before, const Digest *now,
                      enum counter count);

/* Sets the change's place to a line of the function that --count calls `name`, if one is known. */
void change_find_function(struct change *change, const Digest *digest, const char *name);
