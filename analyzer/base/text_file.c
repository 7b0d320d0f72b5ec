#include "base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

enum {
    WRITER_WAIT_MS = 2000
};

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
    for (const char *at = result->str; *at; at++) {
        if (at[0] != '\r')
            result->str[kept++] = at[0];
        else if (at[1] != '\n')
            result->str[kept++] = '\n';
    }
    return g_string_truncate(result, kept);
}

/* Pipes are accepted, because a shell passes <(command) as one. This finds a named pipe that nobody
 * has opened for writing, which would otherwise read as an empty file. */
static gboolean is_abandoned_pipe(int file)
{
    struct stat status;
    struct pollfd wanted = {file, POLLIN, 0};
    return fstat(file, &status) == 0 && S_ISFIFO(status.st_mode) && poll(&wanted, 1, 0) == 0;
}

/* Reads to the end of the file, or to the first block past `limit`. Returns an errno, or 0. */
static int read_up_to(int file, gsize limit, GString *bytes)
{
    poll(&(struct pollfd){file, POLLIN, 0}, 1, WRITER_WAIT_MS);
    if (fcntl(file, F_SETFL, 0) != 0)
        return errno;
    char block[16384];
    for (ssize_t size; bytes->len <= limit && (size = read(file, block, sizeof block)) != 0;) {
        if (size < 0 && errno != EINTR)
            return errno;
        g_string_append_len(bytes, block, MAX(size, 0));
    }
    return 0;
}

GString *text_file_read(const char *path, const char *kind, guint max_megabytes, GError **error)
{
    gsize limit = (gsize)max_megabytes << 20;
    g_autoptr(GString) bytes = g_string_new(NULL);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    int cause = file < 0 ? errno : read_up_to(file, limit, bytes);
    GString *text = NULL;
    if (cause == ENOENT && g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        fail(error, "cannot read the %s %s: it is a link to a file that is not there", kind, path);
    else if (cause)
        fail(error, "cannot read the %s %s: %s", kind, path, g_strerror(cause));
    else if (bytes->len == 0 && is_abandoned_pipe(file))
        fail(error, "the %s %s is a pipe that nothing writes to", kind, path);
    else if (bytes->len > limit)
        fail(error, "%s is larger than %u MB, the limit for a %s", path, max_megabytes, kind);
    else if (!(text = text_file_normalise(bytes->str, bytes->len)))
        fail(error, "%s is not a text file", path);
    if (file >= 0)
        close(file);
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
