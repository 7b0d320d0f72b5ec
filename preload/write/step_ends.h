/* Tells where steps end as the marks go by, by the rules of the analyzer's model/steps.c, which
 * cannot do it for a tail. Callers hold the recorder's lock. */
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
