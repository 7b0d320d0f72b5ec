#pragma once

#include <glib.h>

/* The sorted paths of the entries whose names are wanted, which may be none. */
GPtrArray *directory_list(const char *directory, gboolean (*is_wanted)(const char *name),
                          GError **error);
