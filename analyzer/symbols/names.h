/* The names and source lines behind a directory's traces. They are kept in its names.json, so a
 * report needs neither the job's libraries nor its sources. Strings last as long as the Names. */
#pragma once

#include "trace/trace.h"

#define NAMES_STEM "names"
#define NAMES_FILE NAMES_STEM ".json"
#define HOST_NAMES_PREFIX NAMES_STEM "-" /* then a host or a number, and .json */

typedef struct names Names;

struct native_name {
    const char *function;
    const char *file; /* "" without DWARF */
    guint line;
};

/* names_open reads what is saved, the files of other hosts included. names_request queues a trace's
 * addresses and lines, and names_look_up resolves the whole queue, so that each library is read
 * once. Reading a name while some are queued fails an assertion. */
Names *names_open(const char *directory);
void names_request(Names *names, const Trace *trace);
void names_look_up(Names *names);
void names_free(Names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Names, names_free)

/* Writes the file, if anything was looked up. A file of the user's is never replaced. */
gboolean names_save(const Names *names, GError **error);

/* Writes a copy under this host's name, which survives when directories are copied into one. */
gboolean names_save_for_host(const Names *names, GError **error);

/* The first goes by the name alone, which a file of the user's may have too. The second checks the
 * contents. */
gboolean names_may_be_called(const char *file_name);
gboolean names_file_is_ours(const char *path);

/* One message for each of the first few libraries whose symbols could not be read. */
const GPtrArray *names_problems(const Names *names);

/* The frames at a return address, innermost first: FALSE once `index` is past the last. */
gboolean names_native(const Names *names, const struct trace_module *module, guint64 address,
                      guint index, struct native_name *name);

/* A source line without its indentation and its secrets, or NULL. */
const char *names_source(const Names *names, const char *path, guint line);

/* A new string: a Python frame's file, made absolute unless it is a name like <string>. */
char *names_python_path(const Trace *trace, const struct trace_frame *frame);
