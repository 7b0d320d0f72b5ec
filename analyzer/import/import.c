#include "import/import.h"

#include <string.h>

#include "base/directory.h"
#include "base/error.h"
#include "import/memory/snapshot.h"
#include "import/profile/profile.h"

static const struct importer *const importers[] = {
    &profile_importer,
    &snapshot_importer,
    NULL,
};

#define WHAT_IS_READ "a PyTorch profiler trace or memory snapshot"

#define MAGIC(bytes) (bytes), sizeof(bytes) - 1

/* Other formats that people are likely to try, by their first bytes. */
static const struct {
    const char *magic;
    gsize size;
    const char *what;
} other_formats[] = {
    {MAGIC(TRACE_MAGIC), "a stalltrace trace, which needs no import: report its folder"},
    {MAGIC("PK\3\4"), "a zip archive, such as torch.save writes, and not " WHAT_IS_READ},
    {MAGIC("(dp"), "a pickle of protocol 0, and only 2 to 5 are read"},
    {MAGIC("}q"), "a pickle of protocol 1, and only 2 to 5 are read"},
    {MAGIC("SQLite format 3"), "an SQLite database, and not " WHAT_IS_READ},
    {MAGIC("NVIDIA Tegra Profiler"), "an Nsight Systems report, and not " WHAT_IS_READ},
    {MAGIC("\x1f\x8b"), "compressed twice: unpack it once first"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed twice: unpack it once first"},
    {MAGIC("\3757zXZ"), "compressed with xz: unpack it first"},
    {MAGIC("BZh"), "compressed with bzip2: unpack it first"},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer: fetch the file with git lfs pull"},
};

static gboolean refuse_content(const char *name, const guint8 *start, gsize size, GError **error)
{
    if (size == 0)
        return fail(error, "%s is empty", name);
    for (size_t i = 0; i < G_N_ELEMENTS(other_formats); i++)
        if (size >= other_formats[i].size &&
            memcmp(start, other_formats[i].magic, other_formats[i].size) == 0)
            return fail(error, "%s is %s", name, other_formats[i].what);
    if (g_str_has_suffix(name, ".pftrace") || g_str_has_suffix(name, ".pftrace.gz"))
        return fail(error, "%s is in Perfetto's format: export the profile as .json", name);
    return fail(error, "%s is not " WHAT_IS_READ ": it is neither JSON nor a pickle", name);
}

static gboolean import_file(Import *import, const char *path, GError **error)
{
    g_autoptr(Source) source = source_open(path, error);
    gsize size;
    const guint8 *start = source ? source_peek(source, &size, error) : NULL;
    if (!start)
        return FALSE;
    const struct importer *const *importer = importers;
    while (*importer && (size == 0 || !(*importer)->recognises(start, size)))
        importer++;
    if (!*importer)
        return refuse_content(source_name(source), start, size, error);
    if (!import->importer) {
        import->importer = *importer;
        import->first_name = g_strdup(source_name(source));
    }
    if (*importer != import->importer)
        return fail(error, "%s is %s, and %s is not: import them into separate directories",
                    import->first_name, import->importer->what, source_name(source));
    return (*importer)->read(source, import, error);
}

static gboolean is_named_for_import(const char *name)
{
    g_autofree char *plain = g_strdup(name);
    if (g_str_has_suffix(plain, ".gz") || g_str_has_suffix(plain, ".zst"))
        *strrchr(plain, '.') = '\0';
    for (const struct importer *const *importer = importers; *importer; importer++)
        for (const char *const *suffix = (*importer)->suffixes; *suffix; suffix++)
            if (name[0] != '.' && g_str_has_suffix(plain, *suffix))
                return TRUE;
    return FALSE;
}

static gboolean import_folder(Import *import, const char *folder, GError **error)
{
    g_autoptr(GPtrArray) paths = directory_list(folder, is_named_for_import, error);
    if (!paths)
        return FALSE;
    if (paths->len == 0)
        return fail(error, "%s has no file that is named like " WHAT_IS_READ ": name the files",
                    folder);
    for (guint i = 0; i < paths->len; i++)
        if (!import_file(import, paths->pdata[i], error))
            return FALSE;
    return TRUE;
}

gboolean import_path(Import *import, const char *path, GError **error)
{
    return g_file_test(path, G_FILE_TEST_IS_DIR) ? import_folder(import, path, error)
                                                 : import_file(import, path, error);
}
