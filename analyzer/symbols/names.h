/* The names and source lines behind a directory's traces. They are kept in its names.json, so a
 * report needs neither the job's libraries nor its sources. Strings last as long as the Names. */
#pragma once

#include "trace/trace.h"

#define NAMES_FILE "names.json"

typedef struct names Names;

struct native_name {
    const char *function;
    const char *file; /* "" without DWARF */
    guint line;
};

/* Reads what is saved, and looks up what the traces need beyond that. Unreadable traces are
 * skipped. A damaged names file is replaced. */
Names *names_resolve(const char *directory, const GPtrArray *trace_paths);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)

/* Writes the file, if anything was looked up. */
gboolean names_save(const Names *names, GError **error);

/* Messages, one for each library whose names could not be had. */
const GPtrArray *names_problems(const Names *names);

/* The frames at a return address, innermost first: FALSE once `index` is past the last. */
gboolean names_native(const Names *names, const struct trace_module *module, guint64 address,
                      guint index, struct native_name *name);

/* A source line without its indentation, or NULL. */
const char *names_source(const Names *names, const char *path, guint line);

/* A new string: a Python frame's file, made absolute unless it is a name like <string>. */
char *names_python_path(const Trace *trace, const struct trace_frame *frame);
