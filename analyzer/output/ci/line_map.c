#include "output/ci/line_map.h"

#include <stdlib.h>
#include <string.h>

struct line_map {
    char *root;
    GHashTable *files; /* struct changed_file, by its interned path in `from` */
};

struct changed_file {
    const char *new_path; /* NULL if `to` lacks the file */
    char *old_blob, *new_blob;
    char *diff; /* made when it is first needed */
};

/* Returns git's output, or NULL if it fails. In a container the checkout is often another user's,
 * and git then refuses it unless --git-dir names it. */
static char *git(const char *root, const char *const *arguments)
{
    g_autofree char *git_dir = g_build_filename(root, ".git", NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "git", "--git-dir", git_dir, NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    g_autofree char *output = NULL;
    int status;
    gboolean has_run =
        g_spawn_sync(root, command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                     NULL, &output, NULL, &status, NULL);
    return has_run && g_spawn_check_wait_status(status, NULL) ? g_steal_pointer(&output) : NULL;
}

char *checked_out_commit(const char *root)
{
    char *hash = git(root, (const char *[]){"rev-parse", "--verify", "HEAD", NULL});
    return hash ? g_strchomp(hash) : NULL;
}

static void free_file(void *data)
{
    struct changed_file *file = data;
    g_free(file->old_blob);
    g_free(file->new_blob);
    g_free(file->diff);
    g_free(file);
}

static const char *next_field(const char *field)
{
    return field + strlen(field) + 1;
}

/* A record is ":MODE MODE BLOB BLOB STATUS" and a path, or two paths for a rename. Each field ends
 * in a NUL. Returns the next record. */
static const char *add_file(LineMap *map, const char *record)
{
    g_auto(GStrv) words = g_strsplit(record, " ", 5);
    if (g_strv_length(words) != 5)
        return "";
    char status = words[4][0];
    const char *old_path = next_field(record);
    const char *new_path = status == 'R' ? next_field(old_path) : old_path;
    struct changed_file file = {status == 'D' ? NULL : g_intern_string(new_path),
                                g_strdup(words[2]), g_strdup(words[3]), NULL};
    g_hash_table_insert(map->files, (void *)g_intern_string(old_path),
                        g_memdup2(&file, sizeof file));
    return next_field(new_path);
}

LineMap *line_map_new(const char *root, const char *from, const char *to)
{
    g_autofree char *records =
        git(root, (const char *[]){"diff-tree", "-r", "-z", "--find-renames", "--diff-filter=DMRT",
                                   from, to, "--", NULL});
    if (!records)
        return NULL;
    LineMap *map = g_new(LineMap, 1);
    *map = (LineMap){g_strdup(root), g_hash_table_new_full(NULL, NULL, NULL, free_file)};
    for (const char *record = records; *record;)
        record = add_file(map, record);
    return map;
}

void line_map_free(LineMap *map)
{
    g_hash_table_unref(map->files);
    g_free(map->root);
    g_free(map);
}

struct range {
    guint first, count;
};

/* Reads " -FIRST,COUNT" or " +FIRST,COUNT". A count of 1 is not written, and an empty range is
 * written as the line before it. */
static struct range read_range(char **text)
{
    struct range range = {(guint)strtoul(*text + 2, text, 10), 1};
    if (**text == ',')
        range.count = (guint)strtoul(*text + 1, text, 10);
    if (range.count == 0)
        range.first++;
    return range;
}

/* Returns 0 if the diff removes or changes the line. */
static guint line_after(char *diff, guint line)
{
    guint moved = line;
    for (char *hunk = diff; (hunk = strstr(hunk, "\n@@ -"));) {
        hunk += strlen("\n@@");
        struct range removed = read_range(&hunk);
        struct range added = read_range(&hunk);
        if (line < removed.first)
            break;
        if (line < removed.first + removed.count)
            return 0;
        moved = moved + added.count - removed.count;
    }
    return moved;
}

gboolean line_map_move(LineMap *map, const char **path, guint *line)
{
    struct changed_file *file = g_hash_table_lookup(map->files, g_intern_string(*path));
    if (!file)
        return TRUE;
    if (file->new_path && !file->diff)
        file->diff = git(map->root,
                         (const char *[]){"diff", "--unified=0", "--inter-hunk-context=0", "--text",
                                          "--no-color", "--no-ext-diff", "--no-textconv",
                                          file->old_blob, file->new_blob, "--", NULL});
    guint moved = file->diff ? line_after(file->diff, *line) : 0;
    if (moved == 0)
        return FALSE;
    *path = file->new_path;
    *line = moved;
    return TRUE;
}
