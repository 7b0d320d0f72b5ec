/* Counts how often each compiled version of a function runs. Any thread may call these. */
#pragma once

#include "format/trace_compile.h"

/* It takes no lock and writes nothing, so it need not be inside the recorder. */
void compiled_runs_add(struct compile_id id);

/* Inside the recorder. */
void compiled_runs_write_tallies(void);

void compiled_runs_reset_after_fork(void);
