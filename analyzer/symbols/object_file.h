/* Symbolises the addresses of one ELF file. Only this module calls libbfd, which is not
 * thread-safe. */
#pragma once

#include <glib.h>

enum {
    MAX_INLINED_FRAMES = 32 /* at one address */
};

typedef struct object_file ObjectFile;

/* Fails unless the file at `path` is still the build that `identity` names. */
ObjectFile *object_file_open(const char *path, const char *identity, GError **error);
void object_file_free(ObjectFile *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectFile, object_file_free)

/* `function` is demangled and qualified, with no return type or parameters. `file` is "" and
 * `line` 0 without DWARF. The strings last only for the call. */
typedef void object_frame_fn(const char *function, const char *file, guint line, void *data);

/* Calls `found` for the function that holds `address`, after any that were inlined there.
 * It is not called for an address that no symbol covers. */
void object_file_describe(ObjectFile *object, guint64 address, object_frame_fn *found, void *data);
