/* A rule of events that have a stack only in examined steps. */
#include "rules/rules.h"

static int select_event(const struct event *event)
{
    return event->record.kind == EVENT_COPY_D2D;
}

extern const struct rule device_copy;
const struct rule device_copy = {
    .name = "device-copy",
    .title = "A copy on the GPU",
    .severity = SEVERITY_WARNING,
    .message = "A copy on the GPU is made here.",
    .fix = "Remove it.",
    .select = select_event,
};
