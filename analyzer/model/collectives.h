/* A process's collectives, in the job's groups. */
#pragma once

#include "model/roster.h"
#include "model/timeline.h"

/* Gives each collective its membership, and marks those that failed. Returns FALSE if the group of
 * one that did not fail is unknown. */
gboolean collectives_attach(Timeline *timeline, const struct process *process);

struct traffic {
    guint64 near, far; /* bytes exchanged with ranks on this host, and on others */
};

/* As if each pair of ranks exchanged its part directly, whatever route the library takes. */
struct traffic collective_traffic(const struct event *event);

const char *collective_name(enum collective_operation operation);

static inline gboolean event_is_collective(const struct event *event)
{
    return event->record.kind == EVENT_COLLECTIVE && !event->failed;
}

static inline enum collective_operation collective_operation_of(const struct event *event)
{
    return (enum collective_operation)event->record.collective.operation;
}

static inline gboolean collective_has_one_peer(const struct event *event)
{
    return collective_operation_of(event) == COLLECTIVE_SEND ||
           collective_operation_of(event) == COLLECTIVE_RECEIVE;
}
