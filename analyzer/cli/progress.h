/* A progress bar on standard error, for jobs of many ranks. */
#pragma once

#include <glib.h>

gboolean progress_is_wanted(void);

/* `share` is from 0 to 1. A few traces are read too quickly to be worth a bar. */
void progress_show(double share, guint traces);

void progress_clear(void);
