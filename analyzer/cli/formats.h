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
    enum verb_kind verbs;
};

/* No name means text. */
const struct format *format_named(const char *name, enum verb_kind verb, GError **error);

/* A new string: "text, json, ...". */
char *format_names(enum verb_kind verb);

/* With no path, or "-", to standard output. */
gboolean write_output(const GString *text, const char *path, GError **error);
gboolean output_takes_colour(const char *path);
