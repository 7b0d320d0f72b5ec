/* The baseline file: a run's digest. It is JSON because names may hold any character. It is sorted,
 * with one row on each line, because people read its diffs. */
#pragma once

#include "gate/digest.h"

#define BASELINE_MARK "stalltrace_baseline"

enum {
    BASELINE_VERSION = 2,
    BASELINE_MAX_MEGABYTES = 4,
    BASELINE_MAX_ROWS = 5000, /* in each list */
};

/* A field of a site's row that is text. The reader and the writer share the list. */
struct site_text {
    const char *name;
    size_t offset; /* in a struct gate_site */
    gboolean is_required;
};

extern const struct site_text site_texts[]; /* the last has no name */

GString *baseline_text(const Digest *digest);
Digest *baseline_read(const char *path, GError **error);
