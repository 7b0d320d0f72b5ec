#include "base/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

GString *text_file_normalise(const char *bytes, gsize size)
{
    g_autofree char *converted = NULL;
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        converted = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, &size, NULL);
        bytes = converted;
    }
    if (!bytes || memchr(bytes, '\0', size))
        return NULL;
    GString *result = g_string_new_len(bytes, (gssize)size);
    if (g_str_has_prefix(result->str, "\xef\xbb\xbf"))
        g_string_erase(result, 0, 3);
    gsize kept = 0;
    for (const char *at = result->str; *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            result->str[kept++] = (char)(*at == '\r' ? '\n' : *at);
    return g_string_truncate(result, kept);
}

GString *text_file_read(const char *path, const char *kind, guint max_megabytes, GError **error)
{
    gsize limit = (gsize)max_megabytes << 20;
    g_autofree char *bytes = g_malloc(limit + 1);
    FILE *file = fopen(path, "rbe");
    gsize size = file ? fread(bytes, 1, limit + 1, file) : 0;
    int cause = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    GString *text = NULL;
    if (cause)
        fail(error, "cannot read the %s %s: %s", kind, path, g_strerror(cause));
    else if (size > limit)
        fail(error, "%s is larger than %u MB, the limit for a %s", path, max_megabytes, kind);
    else if (!(text = text_file_normalise(bytes, size)))
        fail(error, "%s is not a text file", path);
    return text;
}

GStrv text_file_words(const char *line, gboolean stop_at_comment)
{
    g_autoptr(GString) spaced = g_string_new(line);
    g_string_replace(spaced, "\xc2\xa0", " ", 0); /* no-break spaces, pasted from a page */
    g_auto(GStrv) pieces = g_strsplit_set(spaced->str, " \t", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **piece = pieces; *piece && !(stop_at_comment && **piece == '#'); piece++)
        if (**piece)
            g_strv_builder_add(words, *piece);
    return g_strv_builder_end(words);
}

int text_file_find_word(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}
