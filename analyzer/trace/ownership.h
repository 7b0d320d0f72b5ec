/* Tells stalltrace's traces from the user's own files, whose names may end in .trace too. Symbolic
 * links are followed. */
#pragma once

#include <glib.h>

enum trace_owner {
    TRACE_OWNER_USER,    /* not to be read or removed */
    TRACE_OWNER_UNKNOWN, /* named as the recorder names traces: reported as lost, and not removed */
    TRACE_OWNER_US,
};

enum trace_owner trace_owner_of(const char *path);
