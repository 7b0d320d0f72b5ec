/* The directory that a new recording goes into. */
#pragma once

#include <glib.h>

/* Creates the directory. Fails if it holds an earlier recording, unless `overwrite`. */
gboolean destination_prepare(const char *directory, gboolean overwrite, GError **error);

/* Removes the files of a recording, and no others. */
gboolean destination_clear(const char *directory, GError **error);

/* Tells the user how many traces were written, and how to see the report. */
void destination_announce(const char *directory, guint traces);
