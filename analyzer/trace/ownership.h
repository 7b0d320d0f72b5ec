/* Tells our traces from the user's files: a name that ends in .trace proves nothing. A link is
 * judged by what it leads to. */
#pragma once

#include <glib.h>

enum trace_owner {
    TRACE_OWNER_USER,    /* not to be read or removed */
    TRACE_OWNER_UNKNOWN, /* named as the recorder names traces: reported as lost, and not removed */
    TRACE_OWNER_US,
};

enum trace_owner trace_owner_of(const char *path);
