/* One call of NCCL or gloo. Each builds some of its collectives from others, so only a thread's
 * outermost call is recorded. That is done before the call, which may never return. */
#pragma once

#include <stdbool.h>

#include "format/trace_format.h"

struct collective {
    const char *name;
    const void *group; /* the library's handle */
    struct event_record event;
    const void *stream; /* NCCL's */
    bool runs_on_host;  /* it may abort the process, and is slow anyway, so it is flushed */
    bool is_outermost;
    bool is_captured;
    bool succeeded;
};

/* Whether the next call would be recorded, so that its arguments are worth reading. */
bool collective_is_outermost(void);

void collective_begin(struct collective *call);

/* This can be used as a cleanup attribute. Both keep errno. */
void collective_end(const struct collective *call);
