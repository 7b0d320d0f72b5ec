/* Collectives that cost a launch and the network's latency, and move next to nothing. */
#include "detect/finding.h"
#include "model/collectives.h"

enum {
    SMALL_BYTES = 64 * 1024,
    MANY_PER_STEP = 16,
};

enum variant {
    TINY = 1,
    ALONE,
};

/* Shards, and the buckets of DDP and FSDP, are small only because the model is. */
static gboolean is_part_of_model(const struct event *event)
{
    enum collective_operation operation = collective_operation_of(event);
    return operation == COLLECTIVE_ALL_GATHER || operation == COLLECTIVE_REDUCE_SCATTER ||
           event->origin->in_sharding || (event->hook && event->hook->kind == HOOK_DDP);
}

static int select_event(const struct event *event)
{
    if (!event_is_collective(event) || event->record.flags & EVENT_BATCHED)
        return 0;
    if (event->membership && event->membership->is_alone)
        return ALONE;
    gboolean is_tiny = event->record.amount < SMALL_BYTES &&
                       !(event->record.flags & EVENT_SIZE_UNKNOWN) &&
                       !collective_has_one_peer(event);
    return is_tiny && !is_part_of_model(event) ? TINY : 0;
}

static void judge(struct finding *finding)
{
    finding->severity = SEVERITY_WARNING;
    if (finding->variant == ALONE) {
        finding->message = "This collective runs on a group of one rank, so it only costs time.";
        finding->fix = "skip it when the group's size is 1.";
        return;
    }
    if (finding->total < (guint64)MANY_PER_STEP * MAX(finding->steps_fired, 1))
        return;
    finding->message = "This line starts many tiny collectives, and each pays the network's full "
                       "latency.";
    finding->fix = "where they do not depend on one another, stack the tensors and send them in "
                   "one collective.";
    if (finding_is_in_every_hook(finding)) {
        finding->severity = SEVERITY_ERROR;
        finding->message = "Hook after hook starts a tiny collective, and each pays the network's "
                           "full latency.";
        finding->fix = "gather the tensors into a bucket and send that once it is full, as DDP "
                       "does, or reduce them together after the pass.";
    }
}

const struct rule small_collectives = {"small-collectives", .select = select_event, .judge = judge};
