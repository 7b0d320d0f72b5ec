#include "base/directory.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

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

gboolean file_name_is_taken(const char *path)
{
    struct stat entry;
    return lstat(path, &entry) == 0;
}

gssize file_read_start(const char *path, char *start, gsize size)
{
    /* Opening a FIFO would block until it has a writer, or wake a writer that is waiting. */
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file)
        return -1;
    gsize count = fread(start, 1, size, file);
    gboolean has_failed = ferror(file);
    fclose(file);
    return has_failed ? -1 : (gssize)count;
}
