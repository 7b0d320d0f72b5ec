#include "symbols/source_file.h"

#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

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
    for (const char *at = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0); *at;) {
        size_t length = strcspn(at, "\r\n");
        g_ptr_array_add(lines, g_strndup(at, length));
        at += length;
        at += g_str_has_prefix(at, "\r\n") ? 2 : *at != '\0';
    }
    return lines;
}

char *source_file_line(const GPtrArray *lines, guint number)
{
    if (number == 0 || number > lines->len)
        return NULL;
    g_autofree char *line = text_valid(lines->pdata[number - 1]);
    g_strstrip(g_strdelimit(line, "\t", ' '));
    if (g_utf8_strlen(line, -1) <= MAX_LINE_CHARACTERS)
        return g_steal_pointer(&line);
    *g_utf8_offset_to_pointer(line, MAX_LINE_CHARACTERS) = '\0';
    return g_strconcat(line, "...", NULL);
}
