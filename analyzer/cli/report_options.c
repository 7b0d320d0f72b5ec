#include "cli/report_options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "output/output.h"

static const struct {
    const char *name;
    output_fn *write;
} formats[] = {
    {"text", output_text},
    {"json", output_json},
};

static output_fn *find_format(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (!name || g_ascii_strcasecmp(name, formats[i].name) == 0)
            return formats[i].write;
        g_string_append_printf(known, "%s%s", i ? ", " : "", formats[i].name);
    }
    fail(error, "'%s' is not a format. The formats are: %s", name, known->str);
    return NULL;
}

static gboolean terminal_takes_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(no_colour && no_colour[0]) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static gboolean write_text(const GString *text, const char *path, GError **error)
{
    FILE *file = path ? fopen(path, "we") : stdout;
    gboolean written = file && fwrite(text->str, 1, text->len, file) == text->len;
    if (file)
        written = (path ? fclose(file) : fflush(file)) == 0 && written;
    return written ||
           fail(error, "cannot write %s: %s", path ? path : "the report", g_strerror(errno));
}

gboolean write_report(int argc, char **argv, const char *summary, enum verdict *verdict)
{
    g_autofree char *format = NULL;
    g_autofree char *path = NULL;
    g_auto(GStrv) rules = NULL;
    struct output_options options = {0};
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default) or json", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write to FILE", "FILE"},
        {"rules", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rules, "Add category rules; may be repeated",
         "FILE"},
        {"explain", 0, 0, G_OPTION_ARG_NONE, &options.explain,
         "Show which rule gave each finding its category", NULL},
        {"stacks", 0, 0, G_OPTION_ARG_NONE, &options.stacks,
         "Show each finding's Python and C++ stack", NULL},
        {"all", 0, 0, G_OPTION_ARG_NONE, &options.all_rows,
         "Show every note, and every row of each table", NULL},
        {0},
    };
    g_auto(GStrv) words =
        parse_arguments(argc, argv, &(struct usage){"[DIR...]", summary, entries, FALSE});
    if (!words)
        return FALSE;

    g_autoptr(GError) error = NULL;
    output_fn *write_format = find_format(format, &error);
    const char *const default_directories[] = {default_trace_directory(), NULL};
    const struct analysis_request request = {
        words[0] ? (const char *const *)words : default_directories, (const char *const *)rules,
        progress_is_wanted() ? progress_show : NULL};
    g_autoptr(Analysis) analysis = write_format ? analyse_job(&request, &error) : NULL;
    progress_clear();
    if (analysis) {
        g_autoptr(GString) text = g_string_new(NULL);
        const char *file = g_strcmp0(path, "-") == 0 ? NULL : path;
        options.colour = !file && terminal_takes_colour();
        write_format(text, analysis, &options);
        write_text(text, file, &error);
        *verdict = analysis->verdict;
    }
    if (error)
        refuse(error);
    return error == NULL;
}
