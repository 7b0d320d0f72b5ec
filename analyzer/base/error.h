#pragma once

#include <glib.h>

/* Sets a message that is ready to show to the user, and returns FALSE. */
gboolean fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints "stalltrace: ..." on standard error, with control characters made visible. */
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);
