/* A rule whose site may stop early in the run. */
#include "rules/rules.h"

static int select_event(const struct event *event)
{
    return event->record.kind == EVENT_COPY_H2D;
}

extern const struct rule any_upload;
const struct rule any_upload = {
    .name = "any-upload",
    .title = "An upload",
    .severity = SEVERITY_WARNING,
    .message = "An upload is made here.",
    .fix = "Remove it.",
    .select = select_event,
};
