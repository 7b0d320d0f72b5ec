/* Makes a C function this thread's trace function for a while. Hold the GIL.
 *
 * A debugger or coverage tool that has that place still gets every event, and sys.gettrace() still
 * returns its function. */
#pragma once

#include "python/python_api.h"

/* `*previous` is the other tool's function, or NULL. `ours` must pass each event on to it. */
void trace_function_install(python_trace_fn *ours, python_trace_fn **previous);

/* False if the job has set another trace function, which then stays. An exception that is being
 * raised is kept. */
bool trace_function_remove(python_trace_fn *ours, python_trace_fn *previous);
