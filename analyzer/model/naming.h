#pragma once

#include "model/stacks.h"
#include "symbols/names.h"

/* Names a trace's stacks. The result holds a const struct stack * for each stack number. */
GPtrArray *name_stacks(const Trace *trace, const Names *names, StackTable *table);

/* After a graph break, Dynamo runs the rest of a function as torch_dynamo_resume_in_NAME_at_LINE.
 * The user knows it as NAME, and a baseline must hold no line numbers. Returns a new string. */
char *naming_without_resume(const char *function);
