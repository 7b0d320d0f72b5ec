/* names.json:
 *   {"version": 1,
 *    "modules": {"IDENTITY PATH": {"HEX ADDRESS": [[function, file, line], ...]}},
 *    "sources": {"PATH": {"LINE": text or null}}} */
#include "symbols/names.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"
#include "symbols/object_file.h"
#include "symbols/source_file.h"

enum {
    NAMES_VERSION = 1,
    KEY_SIZE = 24,
};

struct names {
    char *path;
    json_t *root;
    json_t *modules;
    json_t *sources;
    gboolean changed;
    gboolean is_newer; /* a later release's file, which must not be overwritten */
    GPtrArray *problems;
};

/* A module or a source file, and the addresses or lines that are not saved yet. */
struct request {
    char *path;
    char *identity;
    guint64 recorded_unix_ns;
    GHashTable *positions;
};

static void request_free(void *data)
{
    struct request *request = data;
    g_free(request->path);
    g_free(request->identity);
    g_hash_table_unref(request->positions);
    g_free(request);
}

static void add_request(GHashTable *requests, const char *key, struct request wanted,
                        guint64 position)
{
    struct request *request = g_hash_table_lookup(requests, key);
    if (!request) {
        request = g_new(struct request, 1);
        *request = (struct request){g_strdup(wanted.path), g_strdup(wanted.identity),
                                    wanted.recorded_unix_ns, g_hash_table_new(NULL, NULL)};
        g_hash_table_insert(requests, g_strdup(key), request);
    }
    g_hash_table_add(request->positions, GSIZE_TO_POINTER(position));
}

static json_t *object_member(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        json_object_set_new(parent, key, json_object());
    return json_object_get(parent, key);
}

static char *module_key(const struct trace_module *module)
{
    g_autofree char *key = g_strconcat(module->identity, " ", module->path, NULL);
    return text_valid(key);
}

static json_t *saved_frames(const Names *names, const char *key, guint64 address)
{
    char position[KEY_SIZE];
    g_snprintf(position, sizeof position, "%" G_GINT64_MODIFIER "x", address);
    return json_object_get(json_object_get(names->modules, key), position);
}

static json_t *saved_source(const Names *names, const char *path, guint line)
{
    char position[KEY_SIZE];
    g_autofree char *key = text_valid(path);
    g_snprintf(position, sizeof position, "%u", line);
    return json_object_get(json_object_get(names->sources, key), position);
}

char *names_python_path(const Trace *trace, const struct trace_frame *frame)
{
    if (frame->file[0] == '<' || !g_path_is_absolute(trace->working_directory))
        return g_strdup(frame->file);
    return g_canonicalize_filename(frame->file, trace->working_directory);
}

struct lookup {
    Names *names;
    GHashTable *modules;
    GHashTable *sources;
    guint64 recorded_unix_ns;
    json_t *frames;
};

static void request_source(struct lookup *lookup, const char *path, guint line)
{
    if (line > 0 && path[0] == '/' && !saved_source(lookup->names, path, line))
        add_request(lookup->sources, path,
                    (struct request){(char *)path, NULL, lookup->recorded_unix_ns, NULL}, line);
}

static void request_frames(struct lookup *lookup, const Trace *trace)
{
    lookup->recorded_unix_ns = trace->process.start_unix_ns;
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        if (frame->type == RECORD_PYTHON_FRAME) {
            g_autofree char *path = names_python_path(trace, frame);
            request_source(lookup, path, frame->line);
        } else if (frame->module) {
            const struct trace_module *module =
                &g_array_index(trace->modules, struct trace_module, frame->module);
            g_autofree char *key = module_key(module);
            struct request wanted = {(char *)module->path, (char *)module->identity,
                                     lookup->recorded_unix_ns, NULL};
            if (!saved_frames(lookup->names, key, frame->address))
                add_request(lookup->modules, key, wanted, frame->address);
        }
    }
}

static void add_frame(const char *function, const char *file, guint line, void *data)
{
    struct lookup *lookup = data;
    g_autofree char *path = file[0] == '/' ? g_canonicalize_filename(file, "/") : g_strdup(file);
    g_autofree char *valid_function = text_valid(function);
    g_autofree char *valid_path = text_valid(path);
    json_array_append_new(lookup->frames,
                          json_pack("[ssI]", valid_function, valid_path, (json_int_t)line));
    request_source(lookup, path, line);
}

static void resolve_module(void *key, void *value, void *data)
{
    const struct request *request = value;
    struct lookup *lookup = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(ObjectFile) object = object_file_open(request->path, request->identity, &error);
    if (!object) {
        g_ptr_array_add(lookup->names->problems, g_strdup(error->message));
        return;
    }
    json_t *saved = object_member(lookup->names->modules, key);
    g_autoptr(GList) addresses = g_hash_table_get_keys(request->positions);
    lookup->recorded_unix_ns = request->recorded_unix_ns;
    for (const GList *item = addresses; item; item = item->next) {
        char position[KEY_SIZE];
        guint64 address = GPOINTER_TO_SIZE(item->data);
        g_snprintf(position, sizeof position, "%" G_GINT64_MODIFIER "x", address);
        lookup->frames = json_array();
        /* A return address may already be on the next line, or in the next function. */
        object_file_describe(object, address - 1, add_frame, lookup);
        json_object_set_new(saved, position, lookup->frames);
    }
    lookup->names->changed = TRUE;
}

static void resolve_source(void *key, void *value, void *data)
{
    const struct request *request = value;
    Names *names = data;
    g_autoptr(GPtrArray) lines = source_file_read(request->path, request->recorded_unix_ns);
    g_autofree char *valid_path = text_valid(key);
    json_t *saved = object_member(names->sources, valid_path);
    g_autoptr(GList) numbers = g_hash_table_get_keys(request->positions);
    for (const GList *item = numbers; item; item = item->next) {
        char position[KEY_SIZE];
        guint number = GPOINTER_TO_UINT(item->data);
        g_autofree char *text = source_file_line(lines, number);
        g_snprintf(position, sizeof position, "%u", number);
        json_object_set_new(saved, position, text ? json_string(text) : json_null());
    }
    names->changed = TRUE;
}

static Names *load(const char *directory)
{
    Names *names = g_new0(Names, 1);
    names->path = g_build_filename(directory, NAMES_FILE, NULL);
    names->problems = g_ptr_array_new_with_free_func(g_free);
    if (g_file_test(names->path, G_FILE_TEST_IS_REGULAR))
        names->root = json_load_file(names->path, 0, NULL);
    json_int_t version = json_integer_value(json_object_get(names->root, "version"));
    if (version != NAMES_VERSION) {
        names->is_newer = version > NAMES_VERSION;
        json_decref(names->root);
        names->root = json_pack("{si}", "version", NAMES_VERSION);
    }
    names->modules = object_member(names->root, "modules");
    names->sources = object_member(names->root, "sources");
    return names;
}

Names *names_resolve(const char *directory, const GPtrArray *trace_paths)
{
    g_autoptr(GHashTable) modules =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, request_free);
    g_autoptr(GHashTable) sources =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, request_free);
    struct lookup lookup = {.names = load(directory), .modules = modules, .sources = sources};
    for (guint i = 0; i < trace_paths->len; i++) {
        g_autoptr(Trace) trace = trace_load(trace_paths->pdata[i], NULL);
        if (trace)
            request_frames(&lookup, trace);
    }
    /* One library at a time, and each once for all ranks: their tables are large. */
    g_hash_table_foreach(modules, resolve_module, &lookup);
    g_hash_table_foreach(sources, resolve_source, lookup.names);
    return lookup.names;
}

gboolean names_save(const Names *names, GError **error)
{
    if (!names->changed || names->is_newer)
        return TRUE;
    char *text = json_dumps(names->root, JSON_COMPACT | JSON_SORT_KEYS);
    gboolean saved = g_file_set_contents(names->path, text, -1, error);
    free(text);
    return saved;
}

void names_free(Names *names)
{
    json_decref(names->root);
    g_ptr_array_unref(names->problems);
    g_free(names->path);
    g_free(names);
}

const GPtrArray *names_problems(const Names *names)
{
    return names->problems;
}

gboolean names_native(const Names *names, const struct trace_module *module, guint64 address,
                      guint index, struct native_name *name)
{
    g_autofree char *key = module_key(module);
    json_t *frame = json_array_get(saved_frames(names, key, address), index);
    json_int_t line;
    if (!frame || json_unpack(frame, "[ssI]", &name->function, &name->file, &line) != 0)
        return FALSE;
    name->line = (guint)line;
    return TRUE;
}

const char *names_source(const Names *names, const char *path, guint line)
{
    return json_string_value(saved_source(names, path, line));
}
