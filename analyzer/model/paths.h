/* Tells from a path whether a file is the user's or is installed, and gives it a short name that is
 * the same on every machine. */
#pragma once

#include <glib.h>

/* Under site-packages, Python's own library or a system folder. */
gboolean path_is_installed(const char *path);

/* For a file of the standard library or of its site-packages, the lib folder that holds those:
 * conda installs native libraries there. Else NULL. The caller frees it. */
char *path_library_folder(const char *path);

/* The tail of `path` below its package root, else below the first of `roots` that holds it, else
 * all of it. `roots` ends with NULL. */
const char *path_shortened(const char *path, const char *const *roots);

/* Whether the path is in a well-known package. This is for profiles, whose paths are relative to
 * sys.path and so do not show where a file is installed. */
gboolean path_is_known_package(const char *path);
