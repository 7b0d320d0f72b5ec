/* Leads from a line of code that Inductor generated to the source lines that it stands for. */
#pragma once

#include "model/stacks.h"
#include "trace/trace.h"

/* `named` has, for each of the trace's frames from the first, an array of its named frames,
 * innermost first. A generated line's array gets its source lines, as if it had called them. */
void generated_code_add_sources(const Trace *trace, GPtrArray *named);
