/* A collective in hook after hook, each so small that it costs latency and little else. */
#include "detect/finding.h"

enum {
    SMALL_BYTES = 64 * 1024,
    MANY_PER_STEP = 16,
};

/* Shards, and the buckets of DDP and FSDP, are small only because the model is. */
static int select_event(const struct event *event)
{
    return event->record.kind == EVENT_COLLECTIVE && event->record.amount < SMALL_BYTES &&
           !(event->record.flags & EVENT_SHARDED) && event->hook && event->hook->kind != HOOK_DDP &&
           !event->origin->in_sharding;
}

static void judge(struct finding *finding)
{
    if (finding->total < (guint64)MANY_PER_STEP * MAX(finding->steps_fired, 1) ||
        !finding_is_in_every_hook(finding))
        return;
    finding->severity = SEVERITY_ERROR;
    finding->message = "Hook after hook starts a tiny collective, and each pays the network's full "
                       "latency.";
    finding->fix =
        "gather the tensors into a bucket and send that once it is full, as DDP does, or "
        "reduce them together after the pass.";
}

const struct detector small_collectives = {"small-collectives", .select = select_event,
                                           .judge = judge};
