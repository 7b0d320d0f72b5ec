/* The baseline file: a snapshot as sorted JSON, with a line for each thing that a reviewer reads.
 */
#pragma once

#include "gate/digest.h"

#define BASELINE_MARK "stalltrace_baseline"

enum {
    BASELINE_VERSION = 2,
    BASELINE_MAX_MEGABYTES = 4,
    BASELINE_MAX_ROWS = 5000, /* in each list */
};

/* The fields of a site's row that are text. A row must have the first four. */
struct site_text {
    const char *name;
    size_t offset; /* in a struct gate_site */
    gboolean is_required;
};

extern const struct site_text site_texts[]; /* the last has no name */

GString *baseline_text(const Digest *digest);
Digest *baseline_read(const char *path, GError **error);
