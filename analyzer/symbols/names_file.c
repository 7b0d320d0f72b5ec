#include "symbols/names_file.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    NAMES_VERSION = 1,
    NAMES_MAX_MEGABYTES = 64,
};

json_t *names_member(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

gboolean names_is_saved_file(const char *file_name)
{
    return g_str_equal(file_name, NAMES_FILE) ||
           (g_str_has_prefix(file_name, HOST_NAMES_PREFIX) && g_str_has_suffix(file_name, ".json"));
}

/* Why a file was passed over is only told if names are then missing. */
static json_t *load_file(Names *names, const char *path)
{
    struct stat file;
    json_error_t cause;
    json_t *saved = NULL;
    char *refusal = NULL;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        refusal = g_strdup_printf("%s is not a regular file", path);
    else if (file.st_size > (off_t)NAMES_MAX_MEGABYTES << 20)
        refusal = g_strdup_printf("%s is larger than %d MB, the limit for a names file", path,
                                  NAMES_MAX_MEGABYTES);
    else if (!(saved = json_load_file(path, 0, &cause)))
        refusal = g_strdup_printf("%s is damaged: %s", path, cause.text);
    if (refusal) {
        g_free(names->refusal);
        names->refusal = refusal;
    }
    return saved;
}

static void merge_file(Names *names, const char *path)
{
    json_t *saved = load_file(names, path);
    json_int_t version = json_integer_value(json_object_get(saved, "version"));
    if (version == NAMES_VERSION)
        json_object_update_recursive(names->root, saved);
    names->is_newer |= version > NAMES_VERSION && g_str_equal(path, names->path);
    json_decref(saved);
}

void names_file_read(Names *names, const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    names->path = g_build_filename(directory, NAMES_FILE, NULL);
    names->root = json_pack("{si}", "version", NAMES_VERSION);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (names_is_saved_file(name))
            merge_file(names, path);
    }
    names->modules = names_member(names->root, "modules");
    names->sources = names_member(names->root, "sources");
}

static gboolean write_file(const Names *names, const char *path, GError **error)
{
    char *text = json_dumps(names->root, JSON_COMPACT | JSON_SORT_KEYS);
    gboolean saved = g_file_set_contents(path, text, -1, error);
    free(text);
    return saved;
}

gboolean names_save(const Names *names, GError **error)
{
    return !names->changed || names->is_newer || write_file(names, names->path, error);
}

gboolean names_save_for_host(const Names *names, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(names->path);
    g_autofree char *host = g_strdelimit(g_strdup(g_get_host_name()), "/", '_');
    g_autofree char *path = g_strdup_printf("%s/" HOST_NAMES_PREFIX "%s.json", directory, host);
    return write_file(names, path, error);
}
