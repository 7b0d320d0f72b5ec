#include "cli/formats.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

static const struct format formats[] = {
    {"text", output_text, .verbs = FOR_REPORT | FOR_CHECK | FOR_DIFF},
    {"json", output_json, .verbs = FOR_REPORT | FOR_CHECK | FOR_DIFF},
    {"markdown", output_markdown, .verbs = FOR_REPORT | FOR_CHECK | FOR_DIFF},
    {"junit", output_junit, .verbs = FOR_CHECK | FOR_DIFF},
    {"sarif", output_sarif, .verbs = FOR_CHECK | FOR_DIFF},
    {"github", output_github, .verbs = FOR_CHECK | FOR_DIFF},
    {"html", output_html, .verbs = FOR_REPORT | FOR_CHECK | FOR_DIFF, .has_charts = TRUE},
};

char *format_names(enum verb_kind verb)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i].verbs & verb)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", formats[i].name);
    return g_string_free(names, FALSE);
}

const struct format *format_named(const char *name, enum verb_kind verb, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if ((formats[i].verbs & verb) && (!name || g_ascii_strcasecmp(name, formats[i].name) == 0))
            return &formats[i];
    g_autofree char *names = format_names(verb);
    fail(error, "'%s' is not a format. The formats are: %s", name, names);
    return NULL;
}

gboolean output_is_file(const char *path)
{
    return path && strcmp(path, "-") != 0;
}

gboolean output_takes_colour(const char *path)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return !output_is_file(path) && isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

gboolean write_output(const GString *text, const char *path, GError **error)
{
    FILE *file = output_is_file(path) ? fopen(path, "we") : stdout;
    gboolean written = file && fwrite(text->str, 1, text->len, file) == text->len;
    if (file)
        written = (output_is_file(path) ? fclose(file) : fflush(file)) == 0 && written;
    return written || fail(error, "cannot write %s: %s", output_is_file(path) ? path : "the report",
                           g_strerror(errno));
}
