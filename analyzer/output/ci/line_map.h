/* Maps lines of one commit to their places in another. It runs git, and changes nothing. */
#pragma once

#include <glib.h>

typedef struct line_map LineMap;

/* The hash of the commit that is checked out at `root`, as a new string; or NULL. */
char *checked_out_commit(const char *root);

/* From one hash to another. NULL if the checkout lacks either, or git is not installed. */
LineMap *line_map_new(const char *root, const char *from, const char *to);
void line_map_free(LineMap *map);

/* Moves a line of `from` to its place in `to`. The new path is interned. Returns FALSE, and changes
 * nothing, if `to` lacks that line. */
gboolean line_map_move(LineMap *map, const char **path, guint *line);
