#pragma once

#include <glib.h>

/* The sorted paths of the entries whose names are wanted, which may be none. */
GPtrArray *directory_list(const char *directory, gboolean (*is_wanted)(const char *name),
                          GError **error);

/* Whether there is anything at `path`, be it only a link that leads nowhere. */
gboolean file_name_is_taken(const char *path);

/* Reads up to `size` bytes and returns how many; or -1, unless it is a readable regular file. */
gssize file_read_start(const char *path, char *start, gsize size);
