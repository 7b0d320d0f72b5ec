#include "job/memory_notices.h"

#include "base/text.h"
#include "rank/notices.h"

static char *place_text(const struct origin *origin)
{
    const struct frame *frame = origin->user ? origin->user : origin->location;
    return frame->line ? g_strdup_printf(" at %s:%u", frame->file, frame->line) : g_strdup("");
}

/* It describes the last failure, since a job that went on has caught the others. */
void memory_notices_add_failures(const struct rank *rank)
{
    const struct event *last = NULL;
    guint count = 0;
    for (guint i = 0; i < rank->timeline->events->len; i++) {
        const struct event *event = timeline_event(rank->timeline, i);
        if (event->record.kind == EVENT_OUT_OF_MEMORY) {
            last = event;
            count++;
        }
    }
    if (!last)
        return;
    g_autofree char *wanted = text_bytes((double)last->record.amount);
    g_autofree char *live = text_bytes((double)last->record.live_bytes);
    g_autofree char *spare = text_bytes((double)last->record.address);
    g_autofree char *place = place_text(last->origin);
    g_autofree char *who = rank->process->rank < 0
                               ? g_strdup("The job")
                               : g_strdup_printf("Rank %d", rank->process->rank);
    g_autofree char *times = count > 1 ? g_strdup_printf(" %u times. The last", count) : NULL;
    notices_add(rank->notices, NOTICE_OUT_OF_MEMORY, who, times ? times : ". The", wanted, place,
                live, spare);
}
