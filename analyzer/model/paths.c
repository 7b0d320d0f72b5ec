#include "model/paths.h"

#include <string.h>

static const char *below_package_root(const char *path)
{
    static const char *const markers[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++) {
        const char *found = g_strrstr(path, markers[i]);
        if (found)
            return found + strlen(markers[i]);
    }
    /* The standard library: lib/python3.12/, or lib64. */
    const char *python = g_strrstr(path, "/python3.");
    const char *below = python ? strchr(python + 1, '/') : NULL;
    if (!below)
        return NULL;
    g_autofree char *parent = g_strndup(path, (gsize)(python - path));
    return g_str_has_suffix(parent, "/lib") || g_str_has_suffix(parent, "/lib64") ? below + 1
                                                                                  : NULL;
}

static gboolean has_any_prefix(const char *path, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (g_str_has_prefix(path, prefixes[i]))
            return TRUE;
    return FALSE;
}

gboolean path_is_installed(const char *path)
{
    static const char *const prefixes[] = {"<frozen ",       "/lib/",       "/lib64/",
                                           "/usr/lib/",      "/usr/lib64/", "/usr/include/",
                                           "/usr/local/cuda"};
    return has_any_prefix(path, prefixes, G_N_ELEMENTS(prefixes)) ||
           below_package_root(path) != NULL;
}

gboolean path_is_known_package(const char *path)
{
    static const char *const prefixes[] = {
        "accelerate/",   "deepspeed/",       "diffusers/",    "fbgemm_gpu/",
        "lightning/",    "numpy/",           "peft/",         "pytorch_lightning/",
        "timm/",         "torch/",           "torchaudio/",   "torcheval/",
        "torchmetrics/", "torchrec/",        "torchvision/",  "tqdm/",
        "transformers/", "triton/",          "wandb/",        "concurrent/",
        "logging/",      "multiprocessing/", "contextlib.py", "copy.py",
        "functools.py",  "runpy.py",         "threading.py",  "typing_extensions.py",
        "warnings.py",
    };
    return has_any_prefix(path, prefixes, G_N_ELEMENTS(prefixes));
}

char *path_library_folder(const char *path)
{
    const char *found = g_strrstr(path, "/lib/python3.");
    return found ? g_strndup(path, (gsize)(found - path) + strlen("/lib")) : NULL;
}

const char *path_shortened(const char *path, const char *const *roots)
{
    const char *in_package = below_package_root(path);
    if (in_package)
        return in_package;
    for (; *roots; roots++) {
        size_t length = strlen(*roots);
        if (length > 1 && strncmp(path, *roots, length) == 0 && path[length] == '/')
            return path + length + 1;
    }
    return path;
}
