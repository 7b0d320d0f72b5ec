#include "symbols/source_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/text_file.h"
#include "symbols/secrets.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
    MAX_LINE_CHARACTERS = 200,
};

GPtrArray *source_file_read(const char *path, guint64 job_start_unix_ns)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = NULL;
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size > MAX_FILE_BYTES)
        return lines;
    guint64 edited_ns = (guint64)file.st_mtim.tv_sec * 1000000000U + (guint64)file.st_mtim.tv_nsec;
    if (edited_ns > job_start_unix_ns || !g_file_get_contents(path, &text, NULL, NULL))
        return lines;
    g_autoptr(GString) plain = text_file_normalise(text, strlen(text));
    g_autofree char *blanked = secrets_blank_file(path, plain ? plain->str : "");
    for (const char *at = blanked; *at;) {
        size_t length = strcspn(at, "\n");
        g_ptr_array_add(lines, g_strndup(at, length));
        at += length;
        if (*at == '\n')
            at++;
    }
    return lines;
}

static gboolean is_triple_quote(const char *text)
{
    return g_str_has_prefix(text, "\"\"\"") || g_str_has_prefix(text, "'''");
}

/* The brackets that the line opens, less those that it closes. `is_in_long_string` carries a
 * triple-quoted string from one line to the next. */
static int open_brackets(const char *text, gboolean *is_in_long_string)
{
    int open = 0;
    char quote = '\0';
    for (; *text && (quote || *is_in_long_string || *text != '#'); text++) {
        if (*text == '\\' && text[1]) {
            text++;
        } else if (!quote && is_triple_quote(text)) {
            *is_in_long_string = !*is_in_long_string;
            text += 2;
        } else if (!*is_in_long_string && (*text == '"' || *text == '\'')) {
            if (!quote)
                quote = *text;
            else if (quote == *text)
                quote = '\0';
        } else if (!*is_in_long_string && !quote) {
            if (strchr("([", *text))
                open++;
            else if (strchr(")]", *text))
                open--;
        }
    }
    return open;
}

/* A line such as `if (` says nothing alone, so the lines up to its closing bracket are joined to
 * it. A decorator is joined to its `def` too, because Python gives the decorator's line as the
 * function's first. */
static char *statement_at(const GPtrArray *lines, guint first)
{
    GString *statement = g_string_new(NULL);
    int open = 0;
    gboolean is_decorator = FALSE, is_in_long_string = FALSE;
    for (guint i = first; i < lines->len && (i == first || open > 0 || is_decorator); i++) {
        g_autofree char *line = text_valid(lines->pdata[i]);
        g_strstrip(g_strdelimit(line, "\t", ' '));
        if (i > first && (line[0] == '#' || line[0] == '\0'))
            continue;
        if (i > first && !strchr("([", statement->str[statement->len - 1]) &&
            !strchr(")]", line[0]))
            g_string_append_c(statement, ' ');
        g_string_append(statement, line);
        if (open <= 0)
            is_decorator = line[0] == '@';
        open += open_brackets(line, &is_in_long_string);
        if (statement->len > 4 * (gsize)MAX_LINE_CHARACTERS)
            break;
    }
    return g_string_free(statement, FALSE);
}

char *source_file_line(const GPtrArray *lines, guint number)
{
    if (number == 0 || number > lines->len)
        return NULL;
    g_autofree char *line = statement_at(lines, number - 1);
    if (g_utf8_strlen(line, -1) <= MAX_LINE_CHARACTERS)
        return g_steal_pointer(&line);
    *g_utf8_offset_to_pointer(line, MAX_LINE_CHARACTERS) = '\0';
    return g_strconcat(line, "...", NULL);
}
