#include "symbols/names_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/directory.h"
#include "base/error.h"
#include "symbols/secrets.h"

enum {
    NAMES_VERSION = 1,
    NAMES_MAX_MEGABYTES = 64,
    NAMES_MEMBERS = 3,
    OPENING_BYTES = 160,
};

/* How the output of write_file begins: with a module's identity and path, or else with a source's
 * path. */
#define OPENING_PATTERN \
    "^\\{\"modules\":\\{(\"([0-9a-f]{16,}|[0-9]+-[0-9]+) /|\\},\"sources\":\\{\"/)"

json_t *names_member(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

gboolean names_may_be_called(const char *file_name)
{
    return g_str_equal(file_name, NAMES_FILE) ||
           (g_str_has_prefix(file_name, HOST_NAMES_PREFIX) && g_str_has_suffix(file_name, ".json"));
}

static json_t *load_file(const char *path, GError **error)
{
    struct stat file;
    json_error_t cause;
    json_t *saved = NULL;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        fail(error, "%s is not a regular file", path);
    else if (file.st_size > (off_t)NAMES_MAX_MEGABYTES << 20)
        fail(error, "%s is larger than %d MB, the limit for a names file", path,
             NAMES_MAX_MEGABYTES);
    else if (!(saved = json_load_file(path, 0, &cause)))
        fail(error, "%s is damaged: %s", path, cause.text);
    return saved;
}

/* {FILE: {POSITION: a value of that type, or null}} */
static gboolean is_table(json_t *files, const char *digits, json_type type)
{
    const char *file, *position;
    json_t *positions, *value;
    json_object_foreach (files, file, positions) {
        if (!json_is_object(positions))
            return FALSE;
        json_object_foreach (positions, position, value) {
            if (position[strspn(position, digits)] ||
                (json_typeof(value) != type && !json_is_null(value)))
                return FALSE;
        }
    }
    return json_is_object(files);
}

static gboolean holds_names(const json_t *saved)
{
    return json_integer_value(json_object_get(saved, "version")) == NAMES_VERSION &&
           is_table(json_object_get(saved, "modules"), "0123456789abcdef", JSON_ARRAY) &&
           is_table(json_object_get(saved, "sources"), "0123456789", JSON_STRING);
}

static gboolean begins_like_ours(const char *path)
{
    char start[OPENING_BYTES + 1] = "";
    return file_read_start(path, start, OPENING_BYTES) > 0 &&
           g_regex_match_simple(OPENING_PATTERN, start, G_REGEX_RAW, 0);
}

/* A file with extra members is the user's, or a later release's. A file that does not parse may be
 * one of ours that was truncated, so its first bytes decide. */
gboolean names_file_is_ours(const char *path)
{
    json_t *saved = load_file(path, NULL);
    gboolean is_ours = saved ? holds_names(saved) && json_object_size(saved) == NAMES_MEMBERS
                             : begins_like_ours(path);
    json_decref(saved);
    return is_ours;
}

/* Earlier releases saved source lines without blanking their secrets. */
static void blank_sources(json_t *sources)
{
    const char *path, *number;
    json_t *lines, *line;
    json_object_foreach (sources, path, lines) {
        json_object_foreach (lines, number, line) {
            if (!json_is_string(line))
                continue;
            g_autofree char *blanked = secrets_blank_line(path, json_string_value(line));
            json_string_set_nocheck(line, blanked);
        }
    }
}

/* The error from a file that does not load is kept, and shown only if a lookup then fails too. */
static void merge_file(Names *names, const char *path)
{
    g_autoptr(GError) error = NULL;
    json_t *saved = load_file(path, &error);
    if (holds_names(saved)) {
        json_object_update_recursive(names->modules, json_object_get(saved, "modules"));
        json_object_update_recursive(names->sources, json_object_get(saved, "sources"));
    } else if (error) {
        g_free(names->load_error);
        names->load_error = g_strdup(error->message);
    }
    json_decref(saved);
}

void names_file_read(Names *names, const char *directory)
{
    g_autoptr(GPtrArray) paths = directory_list(directory, names_may_be_called, NULL);
    names->directory = g_strdup(directory);
    names->root = json_pack("{si}", "version", NAMES_VERSION);
    names->modules = names_member(names->root, "modules");
    names->sources = names_member(names->root, "sources");
    for (guint i = 0; paths && i < paths->len; i++)
        merge_file(names, paths->pdata[i]);
    blank_sources(names->sources);
}

/* STEM.json, or STEM-2.json and so on if a file of the user's has that name. */
static char *path_to_write(const char *directory, const char *stem)
{
    char *path = g_strdup_printf("%s/%s.json", directory, stem);
    for (guint number = 2; file_name_is_taken(path) && !names_file_is_ours(path); number++) {
        g_free(path);
        path = g_strdup_printf("%s/%s-%u.json", directory, stem, number);
    }
    return path;
}

static gboolean write_file(const Names *names, const char *stem, GError **error)
{
    g_autofree char *path = path_to_write(names->directory, stem);
    char *text = json_dumps(names->root, JSON_COMPACT | JSON_SORT_KEYS);
    gboolean saved = g_file_set_contents(path, text, -1, error);
    free(text);
    return saved;
}

gboolean names_save(const Names *names, GError **error)
{
    return !names->changed || write_file(names, NAMES_STEM, error);
}

gboolean names_save_for_host(const Names *names, GError **error)
{
    g_autofree char *stem = g_strconcat(HOST_NAMES_PREFIX, g_get_host_name(), NULL);
    return write_file(names, g_strdelimit(stem, "/", '_'), error);
}
