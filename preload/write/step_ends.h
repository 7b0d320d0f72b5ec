/* Decides from the stream of events where steps end. The analyzer does that for the rest of a
 * trace, in model/steps.c and by the same rules, but a tail keeps no events for it. Callers hold
 * the recorder's lock. */
#pragma once

#include "format/trace_format.h"

enum step_end {
    ENDS_NOTHING,
    ENDS_NEW_STEP,
    ENDS_SAME_STEP, /* one more optimizer call of the latest update */
};

/* Give it every event, from the start. */
enum step_end step_ends_judge(const struct event_record *event);

void step_ends_reset(void);
