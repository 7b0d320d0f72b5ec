#include "symbols/pytorch_version.h"

#include <string.h>

char *pytorch_version_file(const Trace *trace)
{
    static const char *const folders[] = {"/torch/autograd/", "/torch/optim/"};
    for (guint i = 1; i < trace->frames->len; i++) {
        const char *path = g_array_index(trace->frames, struct trace_frame, i).file;
        for (size_t j = 0; path[0] == '/' && j < G_N_ELEMENTS(folders); j++) {
            const char *found = strstr(path, folders[j]);
            if (found)
                return g_strdup_printf("%.*s/torch/version.py", (int)(found - path), path);
        }
    }
    return NULL;
}

const char *pytorch_version(const Names *names, const Trace *trace)
{
    g_autofree char *path = pytorch_version_file(trace);
    for (guint line = 1; path && line <= PYTORCH_VERSION_LINES; line++) {
        const char *source = names_source(names, path, line);
        if (!source || !g_str_has_prefix(source, "__version__"))
            continue;
        g_auto(GStrv) pieces = g_strsplit_set(source, "'\"", 3);
        return g_intern_string(pieces[1]);
    }
    return NULL;
}
