#include "import/common/importer.h"

#include "base/error.h"

Import *import_new(const char *directory)
{
    Import *import = g_new0(Import, 1);
    import->directory = g_strdup(directory);
    import->ranks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return import;
}

void import_free(Import *import)
{
    g_hash_table_unref(import->ranks);
    g_free(import->first_name);
    g_free(import->directory);
    g_free(import);
}

TraceWriter *import_new_trace(Import *import, const Source *source, struct process_record process,
                              const char *host, GError **error)
{
    const char *name = source_name(source);
    const char *other = g_hash_table_lookup(import->ranks, GINT_TO_POINTER(process.rank));
    g_autofree char *rank =
        process.rank < 0 ? g_strdup("no rank") : g_strdup_printf("rank %d", process.rank);
    if (other) {
        fail(error,
             "%s and %s both have %s. A recording takes one file for each rank: import them into "
             "separate directories",
             other, name, rank);
        return NULL;
    }
    g_hash_table_insert(import->ranks, GINT_TO_POINTER(process.rank), g_strdup(name));
    g_autofree char *path =
        process.rank < 0
            ? g_strdup_printf("%s/imported" TRACE_SUFFIX, import->directory)
            : g_strdup_printf("%s/imported-%d" TRACE_SUFFIX, import->directory, process.rank);
    return trace_writer_new(path, process, host, name, error);
}
