#pragma once

#include "model/stacks.h"
#include "symbols/names.h"

/* Names a trace's stacks. The result holds a const struct stack * for each stack number. */
GPtrArray *name_stacks(const Trace *trace, const Names *names, StackTable *table);
