/* Finds the libraries that belong with this program, in a build folder or an installation. */
#pragma once

#include <glib.h>

/* A new value for LD_PRELOAD: the recorder, then what the variable already holds if
 * `keep_existing`, then the null device if it is wanted. So other interposers sit above the null
 * device, as they would above the real runtime. */
char *preload_value(gboolean null_device, gboolean keep_existing, GError **error);
