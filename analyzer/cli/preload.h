/* Finds the libraries that belong with this program, in a build folder or an installation. */
#pragma once

#include <glib.h>

/* A new string: the recorder, what LD_PRELOAD already holds if `keep_existing`, and then the null
 * device if it is wanted. Other interposers stay between, as they would be above a real runtime. */
char *preload_value(gboolean null_device, gboolean keep_existing, GError **error);
