#include "interpose/collective.h"

#include "core/config.h"
#include "core/recorder.h"
#include "scope/events.h"

static THREAD_LOCAL bool is_inside;

void collective_begin(struct collective *call)
{
    call->is_outermost = !is_inside;
    call->start_ns = elapsed_ns();
    is_inside = true;
}

void collective_end(const struct collective *call)
{
    is_inside = !call->is_outermost;
    if (!call->is_outermost || !call->succeeded || !recorder_enter())
        return;
    struct event_record event = {.kind = EVENT_COLLECTIVE,
                                 .flags = call->flags,
                                 .amount = call->bytes,
                                 .time_ns = call->start_ns,
                                 .duration_ns = elapsed_ns() - call->start_ns};
    events_record(event, call->name);
    recorder_leave();
}
