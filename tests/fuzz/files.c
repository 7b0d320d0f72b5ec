#include <glib/gstdio.h>
#include <glob.h>

#include "fuzz.h"

static const char *scratch;

GStrv committed_paths(const char *pattern)
{
    g_autofree char *whole = g_build_filename(TESTS_DIR, pattern, NULL);
    glob_t found;
    g_assert_cmpint(glob(whole, 0, NULL, &found), ==, 0);
    GStrv paths = g_strdupv(found.gl_pathv);
    globfree(&found);
    return paths;
}

GBytes *committed_file(const char *path)
{
    char *bytes;
    gsize size;
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}

void add_committed(GPtrArray *seeds, const char *pattern)
{
    g_auto(GStrv) paths = committed_paths(pattern);
    for (char **path = paths; *path; path++)
        g_ptr_array_add(seeds, committed_file(*path));
}

const char *scratch_folder(void)
{
    if (!scratch) {
        g_autofree char *made = g_dir_make_tmp("stalltrace-fuzz-XXXXXX", NULL);
        g_assert_nonnull(made);
        scratch = g_intern_string(made);
    }
    return scratch;
}

const char *scratch_write(const char *name, const char *bytes, gsize size)
{
    g_autofree char *path = g_build_filename(scratch_folder(), name, NULL);
    g_remove(path); /* ext4 waits for the disk when a file is truncated and written again */
    g_assert_true(g_file_set_contents_full(path, size ? bytes : "", (gssize)size, 0, 0600, NULL));
    return g_intern_string(path);
}

void scratch_remove(void)
{
    g_autoptr(GDir) listing = scratch ? g_dir_open(scratch, 0, NULL) : NULL;
    if (!listing)
        return;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(scratch, name, NULL);
        g_remove(path);
    }
    g_rmdir(g_steal_pointer(&scratch));
}
