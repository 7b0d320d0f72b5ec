#include "base/text.h"
#include "symbols/names_file.h"
#include "symbols/object_file.h"
#include "symbols/pytorch_version.h"
#include "symbols/secrets.h"
#include "symbols/source_file.h"

enum {
    MAX_PROBLEMS = 32
};

/* An address or a line number, as names.json spells it. */
struct position_key {
    char text[24];
};

static struct position_key address_key(guint64 address)
{
    struct position_key key;
    g_snprintf(key.text, sizeof key.text, "%" G_GINT64_MODIFIER "x", address);
    return key;
}

static struct position_key line_key(guint line)
{
    struct position_key key;
    g_snprintf(key.text, sizeof key.text, "%u", line);
    return key;
}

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

static char *module_key(const struct trace_module *module)
{
    g_autofree char *key = g_strconcat(module->identity, " ", module->path, NULL);
    return text_valid(key);
}

static json_t *saved_frames(const Names *names, const char *key, guint64 address)
{
    return json_object_get(json_object_get(names->modules, key), address_key(address).text);
}

static json_t *saved_source(const Names *names, const char *path, guint line)
{
    g_autofree char *key = text_valid(path);
    return json_object_get(json_object_get(names->sources, key), line_key(line).text);
}

char *names_python_path(const Trace *trace, const struct trace_frame *frame)
{
    if (frame->file[0] == '<' || !g_path_is_absolute(trace->working_directory))
        return g_strdup(frame->file);
    return g_canonicalize_filename(frame->file, trace->working_directory);
}

struct lookup {
    Names *names;
    guint64 recorded_unix_ns;
    json_t *frames;
};

static void request_source(struct lookup *lookup, const char *path, guint line)
{
    if (line > 0 && path[0] == '/' && !saved_source(lookup->names, path, line))
        add_request(lookup->names->wanted_sources, path,
                    (struct request){(char *)path, NULL, lookup->recorded_unix_ns, NULL}, line);
}

/* An imported file is not trusted. A profile's paths may be another machine's, so none is quoted. A
 * snapshot could name any file to get a line of it into a report, so only .py files are quoted. */
static gboolean may_quote(const Trace *trace, const char *path)
{
    return !trace_is_profile(trace) &&
           (!(trace->process.flags & PROCESS_FROM_SNAPSHOT) || g_str_has_suffix(path, ".py"));
}

void names_request(Names *names, const Trace *trace)
{
    struct lookup *lookup = &(struct lookup){names, trace->process.start_unix_ns, NULL};
    g_autofree char *version_file = pytorch_version_file(trace);
    for (guint line = 1; version_file && line <= PYTORCH_VERSION_LINES; line++)
        request_source(lookup, version_file, line);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 1; i < trace->modules->len; i++)
        g_ptr_array_add(keys, module_key(&g_array_index(trace->modules, struct trace_module, i)));
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        if (frame->type == RECORD_PYTHON_FRAME && may_quote(trace, frame->file)) {
            g_autofree char *path = names_python_path(trace, frame);
            request_source(lookup, path, frame->line);
        } else if (frame->module) {
            const struct trace_module *module =
                &g_array_index(trace->modules, struct trace_module, frame->module);
            const char *key = keys->pdata[frame->module - 1];
            struct request wanted = {(char *)module->path, (char *)module->identity,
                                     lookup->recorded_unix_ns, NULL};
            if (!saved_frames(lookup->names, key, frame->address))
                add_request(lookup->names->wanted_modules, key, wanted, frame->address);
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

static void add_problem(Names *names, const char *message)
{
    guint count = names->problems->len;
    if (count == MAX_PROBLEMS)
        g_ptr_array_add(names->problems, g_strdup("At least one more library cannot be read"));
    else if (count == 0 && names->load_error)
        g_ptr_array_add(names->problems, g_strdup_printf("%s. %s", names->load_error, message));
    else if (count < MAX_PROBLEMS)
        g_ptr_array_add(names->problems, g_strdup(message));
}

static void resolve_module(void *key, void *value, void *data)
{
    const struct request *request = value;
    struct lookup *lookup = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(ObjectFile) object = object_file_open(request->path, request->identity, &error);
    if (!object) {
        add_problem(lookup->names, error->message);
        return;
    }
    json_t *saved = names_member(lookup->names->modules, key);
    g_autoptr(GList) addresses = g_hash_table_get_keys(request->positions);
    lookup->recorded_unix_ns = request->recorded_unix_ns;
    for (const GList *item = addresses; item; item = item->next) {
        guint64 address = GPOINTER_TO_SIZE(item->data);
        lookup->frames = json_array();
        /* A return address may already be on the next line, or in the next function. */
        object_file_describe(object, address - 1, add_frame, lookup);
        json_object_set_new(saved, address_key(address).text, lookup->frames);
    }
    lookup->names->changed = TRUE;
}

static void resolve_source(void *key, void *value, void *data)
{
    const struct request *request = value;
    Names *names = data;
    g_autoptr(GPtrArray) lines = source_file_read(request->path, request->recorded_unix_ns);
    g_autofree char *valid_path = text_valid(key);
    json_t *saved = names_member(names->sources, valid_path);
    g_autoptr(GList) numbers = g_hash_table_get_keys(request->positions);
    for (const GList *item = numbers; item; item = item->next) {
        guint number = GPOINTER_TO_UINT(item->data);
        g_autofree char *text = source_file_line(lines, number);
        /* A saved line is blanked again when it is loaded. Doing the same now makes the first
         * report agree with later ones. */
        g_autofree char *blanked = text ? secrets_blank_line(request->path, text) : NULL;
        json_object_set_new(saved, line_key(number).text,
                            blanked ? json_string(blanked) : json_null());
    }
    names->changed = TRUE;
}

Names *names_open(const char *directory)
{
    Names *names = g_new0(Names, 1);
    names->problems = g_ptr_array_new_with_free_func(g_free);
    names->wanted_modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, request_free);
    names->wanted_sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, request_free);
    names_file_read(names, directory);
    return names;
}

void names_look_up(Names *names)
{
    /* Symbol tables are large, so each library is opened once for all ranks, and closed before the
     * next. */
    g_hash_table_foreach(names->wanted_modules, resolve_module, &(struct lookup){.names = names});
    g_hash_table_foreach(names->wanted_sources, resolve_source, names);
    g_hash_table_remove_all(names->wanted_modules);
    g_hash_table_remove_all(names->wanted_sources);
}

void names_free(Names *names)
{
    json_decref(names->root);
    g_ptr_array_unref(names->problems);
    g_hash_table_unref(names->wanted_modules);
    g_hash_table_unref(names->wanted_sources);
    g_free(names->directory);
    g_free(names->load_error);
    g_free(names);
}

const GPtrArray *names_problems(const Names *names)
{
    return names->problems;
}

static gboolean has_requests(const Names *names)
{
    return g_hash_table_size(names->wanted_modules) + g_hash_table_size(names->wanted_sources) > 0;
}

gboolean names_native(const Names *names, const struct trace_module *module, guint64 address,
                      guint index, struct native_name *name)
{
    g_assert(!has_requests(names));
    g_autofree char *key = module_key(module);
    json_t *frame = json_array_get(saved_frames(names, key, address), index);
    json_int_t line;
    if (!frame || index > MAX_INLINED_FRAMES ||
        json_unpack(frame, "[ssI]", &name->function, &name->file, &line) != 0)
        return FALSE;
    name->line = (guint)line;
    return TRUE;
}

const char *names_source(const Names *names, const char *path, guint line)
{
    g_assert(!has_requests(names));
    return json_string_value(saved_source(names, path, line));
}
