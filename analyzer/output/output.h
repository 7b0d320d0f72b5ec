/* The formats of a report. A new one is one file and one row in cli/formats.c. */
#pragma once

#include "gate/gate.h"

struct output_options {
    gboolean colour;
    gboolean stacks;
    gboolean explain;
    gboolean all_rows;
};

/* With a baseline, a format shows what changed; without one, the whole report. Only in a diff of
 * two baseline files has the gate no analysis. */
typedef void output_fn(GString *out, const Gate *gate, const struct output_options *options);

output_fn output_text;
output_fn output_json;
output_fn output_markdown;
output_fn output_junit;
output_fn output_sarif;
output_fn output_github;
output_fn output_html; /* its analyses must have their stack totals and charts */
