/* The output formats, and where their text goes. */
#pragma once

#include "output/output.h"

enum verb_kind {
    FOR_REPORT = 1 << 0,
    FOR_CHECK = 1 << 1,
    FOR_DIFF = 1 << 2,
};

struct format {
    const char *name;
    output_fn *write;
    enum verb_kind verbs; /* all that offer it */
    gboolean has_charts;  /* so the analysis must collect their data, and the totals by stack */
};

/* No name means text. */
const struct format *format_named(const char *name, enum verb_kind verb, GError **error);

/* A new string: "text, json, ...". */
char *format_names(enum verb_kind verb);

/* No path, or "-", means standard output. */
gboolean output_is_file(const char *path);
gboolean output_takes_colour(const char *path);
gboolean write_output(const GString *text, const char *path, GError **error);
