#include "import/import.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>

#include "base/directory.h"
#include "base/error.h"
#include "cli/destination.h"
#include "cli/verbs.h"
#include "format/launch.h"
#include "trace/trace.h"

static gboolean import_all(char *const *paths, const char *staging, GError **error)
{
    g_autoptr(Import) import = import_new(staging);
    for (; *paths; paths++)
        if (!import_path(import, *paths, error))
            return FALSE;
    return TRUE;
}

/* The first of NAME.trace, NAME.2.trace and so on that no file has. */
static char *unused_path(const char *directory, const char *name)
{
    int stem_size = (int)(strlen(name) - strlen(TRACE_SUFFIX));
    char *path = g_build_filename(directory, name, NULL);
    for (guint number = 2; file_name_is_taken(path); number++) {
        g_free(path);
        path = g_strdup_printf("%s/%.*s.%u" TRACE_SUFFIX, directory, stem_size, name, number);
    }
    return path;
}

static gboolean move_traces(const char *staging, const char *directory, GError **error)
{
    g_autoptr(GPtrArray) traces = trace_list(staging, error);
    if (!traces)
        return FALSE;
    for (guint i = 0; i < traces->len; i++) {
        g_autofree char *name = g_path_get_basename(traces->pdata[i]);
        g_autofree char *path = unused_path(directory, name);
        if (g_rename(traces->pdata[i], path) != 0)
            return fail(error, "cannot write %s: %s", path, g_strerror(errno));
    }
    destination_announce(directory, traces->len);
    return TRUE;
}

/* An earlier recording is removed only once every file has been read and its trace written. */
static gboolean import_into(const char *directory, gboolean overwrite, char *const *paths,
                            GError **error)
{
    g_autofree char *staging = g_build_filename(directory, ".import-XXXXXX", NULL);
    if (!g_mkdtemp(staging))
        return fail(error, "cannot write traces to %s: %s", directory, g_strerror(errno));
    gboolean is_done = import_all(paths, staging, error) &&
                       (!overwrite || destination_clear(directory, error)) &&
                       move_traces(staging, directory, error);
    destination_clear(staging, NULL);
    g_rmdir(staging);
    return is_done;
}

static gboolean import(const char *directory, gboolean overwrite, char *const *paths,
                       GError **error)
{
    if (!paths[0])
        return fail(error, "no file to import. For example: stalltrace import trace.json.gz");
    if (!directory[0])
        return fail(error, "-o needs a directory");
    signal(SIGXFSZ, SIG_IGN); /* so that the limit on file size gives an ordinary error */
    gboolean existed = g_file_test(directory, G_FILE_TEST_EXISTS);
    gboolean is_done = destination_prepare(directory, overwrite, error) &&
                       import_into(directory, overwrite, paths, error);
    if (!is_done && !existed)
        g_rmdir(directory);
    return is_done;
}

int verb_import(int argc, char **argv)
{
    g_autofree char *directory = NULL;
    gboolean overwrite = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &directory,
         "Where traces go (default: " DEFAULT_TRACE_DIRECTORY ")", "DIR"},
        {"overwrite", 0, 0, G_OPTION_ARG_NONE, &overwrite, "Replace an earlier recording in DIR",
         NULL},
        {0},
    };
    const struct usage usage = {
        "FILE...",
        "Makes a recording from PyTorch profiler traces or from memory snapshots: one file\n"
        "for each rank, plain, .gz or .zst. A folder stands for those in it, and - for\n"
        "standard input:\n\n"
        "  stalltrace import trace.json.gz\n"
        "  stalltrace import -o traces --overwrite profiler-logs/\n"
        "  stalltrace import snapshot.pickle",
        entries, FALSE};
    g_auto(GStrv) paths = parse_arguments(argc, argv, &usage);
    g_autoptr(GError) error = NULL;
    if (!paths)
        return EXIT_USAGE;
    return import(directory ? directory : default_trace_directory(), overwrite, paths, &error)
               ? EXIT_PASS
               : refuse(error);
}
