/* The text helpers, the reader of source lines, and the recorder's parser of Python names. */
#include <string.h>

#include "base/text.h"
#include "base/text_file.h"
#include "fuzz.h"
#include "python/python_code.h"
#include "python/python_name.h"
#include "symbols/secrets.h"
#include "symbols/source_file.h"

GPtrArray *__real_source_file_read(const char *path, guint64 job_start_unix_ns);

/* Here a code object is a string, which is both its name and its file. */
void python_code_name(const struct python_layout *layout, const char *code, char *out, size_t size)
{
    (void)layout;
    g_strlcpy(out, code, size);
}

void python_code_file(const struct python_layout *layout, const char *code, char *out, size_t size)
{
    python_code_name(layout, code, out, size);
}

static void add_seeds(GPtrArray *seeds)
{
    add_committed(seeds, "traces/train.py");
    add_committed(seeds, "fuzz/seeds/*.conf");
}

static void check_escapes(const char *text)
{
    g_autofree char *valid = text_valid(text), *printable = text_printable(text);
    g_autofree char *again = text_printable(printable);
    g_assert_true(g_utf8_validate(valid, -1, NULL) && g_utf8_validate(printable, -1, NULL));
    g_assert_null(strpbrk(printable, "\n\r\033"));
    g_assert_cmpstr(again, ==, printable);
}

static void check_words(const char *text)
{
    g_auto(GStrv) words = text_file_words(text, FALSE);
    for (guint i = 0; i < 8 && words[i]; i++) {
        const struct python_layout layout = {.minor = 10 + i % 2};
        struct python_name name = python_name_parse(&layout, words[i]);
        python_name_matches(&name, text);
        if (!name.file_length && strlen(words[i]) < 1000)
            g_assert_true(python_name_matches(&name, words[i]));
        const char *const candidates[] = {"syncs", words[i], NULL};
        if (strlen(words[i]) < 100)
            g_assert_cmpint(g_ascii_strcasecmp(text_nearest(words[i], candidates), words[i]), ==,
                            0);
    }
}

static void check_source(const char *input, gsize size)
{
    g_autoptr(GPtrArray) lines =
        __real_source_file_read(scratch_write("input", input, size), G_MAXUINT64);
    for (guint number = 1; number <= MIN(lines->len, 64); number++) {
        g_autofree char *line = source_file_line(lines, number);
        g_autofree char *in_python = secrets_blank_line("a.py", line);
        g_autofree char *in_c = secrets_blank_line("a.c", line);
        g_assert_true(g_utf8_validate(in_python, -1, NULL) && g_utf8_validate(in_c, -1, NULL));
    }
}

static gboolean run(const char *input, gsize size)
{
    g_autofree char *bytes = g_strndup(input, size);
    g_autoptr(GString) text = text_file_normalise(input, size);
    check_escapes(bytes);
    check_words(bytes);
    check_source(input, size);
    g_assert_true(!text || (strlen(text->str) == text->len && !strchr(text->str, '\r')));
    return text != NULL;
}

const struct target text_target = {"text", add_seeds, run, mutate_words, .rounds = 200};
