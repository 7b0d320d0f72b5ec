#include "cli/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FEWEST_TRACES = 32,
    WIDTH = 30,
};

static int shown_percent = -1;

gboolean progress_is_wanted(void)
{
    return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void progress_show(double share, guint traces)
{
    int percent = (int)(100 * share);
    if (traces < FEWEST_TRACES || percent == shown_percent)
        return;
    g_autofree char *bar = g_strnfill((gsize)(share * WIDTH), '#');
    fprintf(stderr, "\rReading %u traces [%-*s] %3d%%", traces, WIDTH, bar, percent);
    shown_percent = percent;
}

void progress_clear(void)
{
    if (shown_percent >= 0)
        fputs("\r\033[K", stderr);
    shown_percent = -1;
}
