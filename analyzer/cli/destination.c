#include "cli/destination.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/error.h"
#include "symbols/names.h"

gboolean destination_prepare(const char *directory, gboolean overwrite, GError **error)
{
    if (g_mkdir_with_parents(directory, 0777) != 0 || access(directory, W_OK | X_OK) != 0)
        return fail(error, "cannot write traces to %s: %s", directory, g_strerror(errno));
    g_autoptr(GPtrArray) earlier = trace_list(directory, error);
    if (!earlier)
        return FALSE;
    return earlier->len == 0 || overwrite ||
           fail(error, "%s holds an earlier recording. Choose another with -o, or pass --overwrite",
                directory);
}

static gboolean is_part_of_recording(const char *name)
{
    return g_str_has_suffix(name, TRACE_SUFFIX) || names_is_saved_file(name) ||
           g_str_has_suffix(name, TRACE_SUFFIX TRACE_UNNAMED_SUFFIX);
}

gboolean destination_clear(const char *directory, GError **error)
{
    g_autoptr(GPtrArray) paths = directory_list(directory, is_part_of_recording, error);
    for (guint i = 0; paths && i < paths->len; i++)
        if (g_unlink(paths->pdata[i]) != 0 && errno != ENOENT)
            return fail(error, "cannot remove %s: %s", (char *)paths->pdata[i], g_strerror(errno));
    return paths != NULL;
}
