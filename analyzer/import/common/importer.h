/* What a reader of another tool's files is, and the recording that it writes into. */
#pragma once

#include "import/common/source.h"
#include "import/common/trace_writer.h"

typedef struct import {
    char *directory;
    const struct importer *importer; /* of the first file */
    char *first_name;
    GHashTable *ranks; /* to the name of the file */
} Import;

/* One format that can be imported. Each is listed in `importers` in import/import.c. */
struct importer {
    const char *what;            /* "a PyTorch profiler trace" */
    const char *const *suffixes; /* of the files to take from a folder, without .gz; then NULL */
    gboolean (*recognises)(const guint8 *start, gsize size);
    /* Reads the source from its first byte, and finishes a trace from import_new_trace. */
    gboolean (*read)(Source *source, Import *import, GError **error);
};

/* Traces are written into `directory`, which exists. */
Import *import_new(const char *directory);
void import_free(Import *import);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Import, import_free)

/* Begins a file's trace. Fails if an earlier file had the same rank, or if both have none. */
TraceWriter *import_new_trace(Import *import, const Source *source, struct process_record process,
                              const char *host, GError **error);
