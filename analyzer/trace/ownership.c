#include "trace/ownership.h"

#include <string.h>

#include "base/directory.h"
#include "format/trace_format.h"

enum {
    MAGIC_SIZE = sizeof TRACE_MAGIC - 1
};

/* HOST-PID-TIME.trace */
static gboolean is_named_by_recorder(const char *path)
{
    return g_regex_match_simple("-[0-9]+-[0-9a-f]{16}\\" TRACE_SUFFIX "(\\" TRACE_UNNAMED_SUFFIX
                                ")?$",
                                path, G_REGEX_RAW, 0);
}

enum trace_owner trace_owner_of(const char *path)
{
    char start[MAGIC_SIZE];
    gssize size = file_read_start(path, start, sizeof start);
    gboolean matches_magic = size >= 0 && memcmp(start, TRACE_MAGIC, (gsize)size) == 0;
    if (matches_magic && size == MAGIC_SIZE)
        return TRACE_OWNER_US;
    if (!is_named_by_recorder(path))
        return TRACE_OWNER_USER;
    /* A kill or a full disk can end a trace before its magic is whole. */
    return matches_magic ? TRACE_OWNER_US : TRACE_OWNER_UNKNOWN;
}
