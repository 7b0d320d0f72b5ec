#include "base/directory.h"

#include <string.h>

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

GPtrArray *directory_list(const char *directory, gboolean (*is_wanted)(const char *name),
                          GError **error)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    if (!listing)
        return NULL;
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(listing));)
        if (is_wanted(name))
            g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}
