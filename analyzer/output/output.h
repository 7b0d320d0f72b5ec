/* The formats of a report. A new one is one file and one row in cli/report_options.c. */
#pragma once

#include "detect/analysis.h"

struct output_options {
    gboolean colour;
    gboolean stacks;
    gboolean explain;
    gboolean all_rows;
};

typedef void output_fn(GString *out, const Analysis *analysis,
                       const struct output_options *options);

output_fn output_text;
output_fn output_json;
