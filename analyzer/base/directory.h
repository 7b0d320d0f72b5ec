#pragma once

#include <glib.h>

/* The sorted paths of the entries whose names are wanted, which may be none. */
GPtrArray *directory_list(const char *directory, gboolean (*is_wanted)(const char *name),
                          GError **error);

/* Whether anything exists at `path`. A dangling symbolic link counts. */
gboolean file_name_is_taken(const char *path);

/* Reads up to `size` bytes and returns how many. Returns -1 if `path` is not a readable regular
 * file. */
gssize file_read_start(const char *path, char *start, gsize size);
