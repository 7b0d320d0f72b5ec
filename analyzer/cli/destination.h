/* The directory that a new recording goes into. */
#pragma once

#include <glib.h>

/* Makes it, and fails if it holds an earlier recording that may not be overwritten. */
gboolean destination_prepare(const char *directory, gboolean overwrite, GError **error);

/* Removes the files of a recording, and no others. */
gboolean destination_clear(const char *directory, GError **error);
