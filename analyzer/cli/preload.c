#include "cli/preload.h"

#include <string.h>

#include "base/error.h"
#include "format/launch.h"
#include "layout.h"

static char *library_directory(GError **error)
{
    static const char *const places[] = {"preload", INSTALLED_LIBRARIES_FROM_PROGRAM};
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (!program)
        return NULL;
    g_autofree char *beside = g_path_get_dirname(program);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *directory = g_canonicalize_filename(places[i], beside);
        g_autofree char *recorder = g_build_filename(directory, RECORDER_LIBRARY, NULL);
        if (!g_file_test(recorder, G_FILE_TEST_IS_REGULAR))
            continue;
        if (!strpbrk(directory, " :"))
            return g_steal_pointer(&directory);
        fail(error,
             "LD_PRELOAD cannot hold a path with a space or a colon, and the recorder is in '%s'. "
             "Install stalltrace in another folder; the job's Python can stay where it is",
             directory);
        return NULL;
    }
    fail(error, "cannot find " RECORDER_LIBRARY " in %s/%s or %s/%s", beside, places[0], beside,
         places[1]);
    return NULL;
}

char *preload_value(gboolean null_device, gboolean keep_existing, GError **error)
{
    static const char *const null_libraries[] = {NULL_DEVICE_LIBRARIES};
    g_autofree char *directory = library_directory(error);
    if (!directory)
        return NULL;
    g_autoptr(GString) value = g_string_new(NULL);
    const char *existing = keep_existing ? g_getenv("LD_PRELOAD") : NULL;
    g_string_printf(value, "%s/" RECORDER_LIBRARY, directory);
    if (existing && existing[0])
        g_string_append_printf(value, ":%s", existing);
    for (size_t i = 0; null_device && i < G_N_ELEMENTS(null_libraries); i++) {
        g_autofree char *path = g_build_filename(directory, null_libraries[i], NULL);
        if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            fail(error, "part of the null device is missing: %s", path);
            return NULL;
        }
        g_string_append_printf(value, ":%s", path);
    }
    return g_strdup(value->str);
}
