#include "model/naming.h"

#include <string.h>

#include "model/generated_code.h"
#include "model/paths.h"
#include "symbols/demangle.h"

#define NULL_HOOK_PREFIX "libstalltrace-hook-"
#define NULL_VALUES_FOLDER "/nulldev/stalltrace_values/"
#define RESUME_PREFIX "torch_dynamo_resume_in_"

struct namer {
    const Trace *trace;
    const Names *names;
    StackTable *table;
    GHashTable *library_folders;
    const char *roots[3];
};

/* The outermost Python frame is written first, and is the script that was launched. */
static char *script_directory(const Trace *trace)
{
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        g_autofree char *path = names_python_path(trace, frame);
        if (frame->type == RECORD_PYTHON_FRAME && path[0] == '/' && !path_is_installed(path))
            return g_path_get_dirname(path);
    }
    return NULL;
}

static GHashTable *find_library_folders(const Trace *trace)
{
    GHashTable *folders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 1; i < trace->frames->len; i++) {
        const struct trace_frame *frame = &g_array_index(trace->frames, struct trace_frame, i);
        g_autofree char *path = names_python_path(trace, frame);
        char *folder = frame->type == RECORD_PYTHON_FRAME ? path_library_folder(path) : NULL;
        if (folder)
            g_hash_table_add(folders, folder);
    }
    return folders;
}

static gboolean is_installed_library(const struct namer *namer, const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return path_is_installed(path) || g_hash_table_contains(namer->library_folders, folder);
}

static void add_frame(const struct namer *namer, GPtrArray *frames, struct frame frame)
{
    gboolean has_file = frame.path && frame.path[0];
    frame.file = has_file ? path_shortened(frame.path, namer->roots) : frame.library;
    frame.source = has_file ? names_source(namer->names, frame.path, frame.line) : NULL;
    frame.is_installed = frame.is_installed || (has_file && path_is_installed(frame.path));
    g_ptr_array_add(frames, (void *)stack_table_frame(namer->table, frame));
}

/* PyTorch's dispatcher takes another path while operators are recorded. Without the frames in which
 * the two differ, a call has the same stack in every step. */
static gboolean is_dispatch_detour(const char *function)
{
    static const char *const prefixes[] = {
        "c10::Dispatcher::callWithDispatchKeySlowPath<", "c10::detail::CaptureKernelCall<",
        "c10::impl::BoxedKernelWrapper<", "c10::callUnboxedKernelFunction<"};
    for (gsize i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(function, prefixes[i]))
            return TRUE;
    return FALSE;
}

static void add_native_frames(const struct namer *namer, GPtrArray *frames,
                              const struct trace_frame *raw)
{
    const struct trace_module *module =
        &g_array_index(namer->trace->modules, struct trace_module, raw->module);
    g_autofree char *library = g_path_get_basename(raw->module ? module->path : "unknown");
    struct frame frame = {.kind = FRAME_NATIVE,
                          .library = library,
                          .is_installed =
                              !raw->module || is_installed_library(namer, module->path)};
    if (g_str_has_prefix(library, NULL_HOOK_PREFIX))
        return; /* the null device's own frame, which a run on a GPU would not have */
    struct native_name name;
    guint depth = 0;
    for (; raw->module && names_native(namer->names, module, raw->address, depth, &name); depth++) {
        frame.function = name.function;
        frame.path = name.file;
        frame.line = name.line;
        if (!is_dispatch_detour(name.function))
            add_frame(namer, frames, frame);
    }
    if (depth == 0) {
        g_autofree char *place =
            g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", library, raw->address);
        frame.function = place;
        add_frame(namer, frames, frame);
    }
}

char *naming_without_resume(const char *function)
{
    const char *prefix = strstr(function, RESUME_PREFIX);
    const char *name = prefix ? prefix + strlen(RESUME_PREFIX) : NULL;
    const char *end = name ? g_strrstr(name, "_at_") : NULL;
    if (!end)
        return g_strdup(function);
    return g_strdup_printf("%.*s%.*s", (int)(prefix - function), function, (int)(end - name), name);
}

static void add_python_frame(const struct namer *namer, GPtrArray *frames,
                             const struct trace_frame *raw)
{
    g_autofree char *path = names_python_path(namer->trace, raw);
    g_autofree char *function = naming_without_resume(raw->function);
    gboolean is_installed = trace_is_profile(namer->trace) && path_is_known_package(path);
    if (!strstr(path, NULL_VALUES_FOLDER)) /* a run on a GPU would not have that frame */
        add_frame(namer, frames,
                  (struct frame){FRAME_PYTHON, function, path, .line = raw->line,
                                 .is_installed = is_installed});
}

static void add_named_frame(const struct namer *namer, GPtrArray *frames,
                            const struct trace_frame *raw)
{
    g_autofree char *function = g_str_equal(raw->library, LIBRARY_KERNEL)
                                    ? demangle_bounded(raw->function)
                                    : g_strdup(raw->function);
    add_frame(namer, frames,
              (struct frame){FRAME_NATIVE, function, raw->file, .library = raw->library,
                             .line = raw->line, .is_installed = TRUE});
}

/* Innermost first: one address is several frames where functions were inlined. */
static GPtrArray *name_frame(const struct namer *namer, const struct trace_frame *raw)
{
    GPtrArray *frames = g_ptr_array_new();
    if (raw->type == RECORD_NATIVE_FRAME && (raw->function[0] || raw->library[0])) {
        add_named_frame(namer, frames, raw);
    } else if (raw->type == RECORD_NATIVE_FRAME) {
        add_native_frames(namer, frames, raw);
    } else if (raw->type == RECORD_PYTHON_FRAME) {
        add_python_frame(namer, frames, raw);
    } else {
        add_frame(namer, frames, (struct frame){FRAME_CALL, raw->function, .is_installed = TRUE});
    }
    return frames;
}

GPtrArray *name_stacks(const Trace *trace, const Names *names, StackTable *table)
{
    g_autofree char *script = script_directory(trace);
    g_autoptr(GHashTable) folders = find_library_folders(trace);
    struct namer namer = {trace, names, table, folders, {trace->working_directory, script, NULL}};
    g_autoptr(GPtrArray) named = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 1; i < trace->frames->len; i++)
        g_ptr_array_add(named,
                        name_frame(&namer, &g_array_index(trace->frames, struct trace_frame, i)));
    generated_code_add_sources(trace, named);

    GPtrArray *stacks = g_ptr_array_new();
    g_ptr_array_add(stacks, NULL);
    for (guint i = 1; i < trace->stacks->len; i++) {
        struct stack_record raw = g_array_index(trace->stacks, struct stack_record, i);
        const GPtrArray *frames = named->pdata[raw.frame - 1];
        const struct stack *stack = stacks->pdata[raw.caller];
        for (guint inlined = frames->len; inlined-- > 0;)
            stack = stack_table_push(table, stack, frames->pdata[inlined]);
        g_ptr_array_add(stacks, (void *)stack);
    }
    return stacks;
}
