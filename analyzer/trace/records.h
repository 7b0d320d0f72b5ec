/* Checks one record against those before it, and adds it to the trace that is being loaded. */
#pragma once

#include "trace/trace.h"

struct loader {
    Trace *trace;
    GArray *depths;      /* guint, for each stack */
    GArray *call_depths; /* guint, for each hook call */
};

/* `start` has `header.size` bytes. FALSE if the record is damaged. */
gboolean records_add(struct loader *loader, const char *start, struct record_header header);
