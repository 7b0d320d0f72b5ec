/* Where in the step something happens. That stays the same when code is moved or renamed, so the
 * gate can follow a finding by it. */
#pragma once

#include "classify/origin.h"

#define AFTER_DOWNLOAD "a download"

/* Strings are interned UTF-8, and NULL where they are not known. */
struct position {
    /* "start", "forward", "backward" or "update". Only an examined step tells the first two apart:
     * in any other they are "loop". */
    const char *stage;
    const char *after; /* the operation that last queued GPU work, or AFTER_DOWNLOAD */
};

gboolean stages_agree(struct position one, struct position other);

/* Follows a timeline, one event after another. Zero it to start. */
struct progress {
    const char *stage;
    const struct event *last_work;
    gboolean is_training; /* set-up is over */
};

/* Call it for every event, in order. Returns the event's position if it is a wait, or else
 * zeros. */
struct position progress_advance(struct progress *progress, const Timeline *timeline,
                                 const struct event *event);
