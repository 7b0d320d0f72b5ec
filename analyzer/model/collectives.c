#include "model/collectives.h"

const char *collective_name(enum collective_operation operation)
{
    static const char *const names[COLLECTIVE_OPERATION_COUNT] = {
        [COLLECTIVE_ALL_REDUCE] = "all-reduce",
        [COLLECTIVE_REDUCE] = "reduce",
        [COLLECTIVE_BROADCAST] = "broadcast",
        [COLLECTIVE_ALL_GATHER] = "all-gather",
        [COLLECTIVE_REDUCE_SCATTER] = "reduce-scatter",
        [COLLECTIVE_ALL_TO_ALL] = "all-to-all",
        [COLLECTIVE_GATHER] = "gather",
        [COLLECTIVE_SCATTER] = "scatter",
        [COLLECTIVE_SEND] = "send",
        [COLLECTIVE_RECEIVE] = "receive",
        [COLLECTIVE_BARRIER] = "barrier",
    };
    gboolean is_known = (guint)operation < G_N_ELEMENTS(names) && names[operation];
    return is_known ? names[operation] : "collective";
}

gboolean collectives_attach(Timeline *timeline, const struct process *process)
{
    g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL); /* by thread */
    guint unknown = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        void *thread = GUINT_TO_POINTER(event->record.thread);
        if (event->record.kind == EVENT_COLLECTIVE) {
            /* A running job's trace may have gained a group since the roster was made. */
            guint32 number = event->record.collective.group;
            if (number > 0 && number < process->memberships->len)
                event->membership = &g_array_index(process->memberships, struct membership, number);
            if (!event->membership)
                unknown++;
            g_hash_table_insert(latest, thread, event);
        } else if (event->record.kind == EVENT_COLLECTIVE_FAILED) {
            struct event *collective = g_hash_table_lookup(latest, thread);
            if (!collective || collective->failed)
                continue;
            collective->failed = true;
            if (!collective->membership)
                unknown--;
        }
    }
    return unknown == 0;
}

static struct traffic send_traffic(const struct event *event)
{
    const struct membership *own = event->membership;
    guint32 peer = event->record.peer;
    if (!own->group->is_whole || peer >= own->group->size || peer == own->rank)
        return (struct traffic){0};
    gboolean is_near =
        ((const struct membership *)own->group->members->pdata[peer])->host == own->host;
    return is_near ? (struct traffic){event->record.amount, 0}
                   : (struct traffic){0, event->record.amount};
}

/* With each other rank of a group of n, a rank exchanges one share in an all-gather, reduce-scatter
 * or all-to-all, 2 * size / n in an all-reduce, and size / n in an operation with a root. Each byte
 * is counted once in the job, so a receive counts nothing. */
struct traffic collective_traffic(const struct event *event)
{
    const struct membership *own = event->membership;
    enum collective_operation operation = collective_operation_of(event);
    if (!own || operation == COLLECTIVE_RECEIVE)
        return (struct traffic){0};
    if (operation == COLLECTIVE_SEND)
        return send_traffic(event);
    /* gloo's all-to-all is sized by all of its input, since its parts may differ. */
    gboolean is_for_each_peer =
        operation == COLLECTIVE_ALL_GATHER || operation == COLLECTIVE_REDUCE_SCATTER ||
        (operation == COLLECTIVE_ALL_TO_ALL && own->group->backend == BACKEND_NCCL);
    guint64 bytes = event->record.amount * (operation == COLLECTIVE_ALL_REDUCE ? 2 : 1);
    guint64 parts = is_for_each_peer ? 1 : own->group->size;
    return (struct traffic){bytes * own->near / parts, bytes * own->far / parts};
}
