/* A feed is all that the loop waits for at one line that asks for input. */
#pragma once

#include "detect/host_finding.h"

/* A line that takes a feed's time. */
struct culprit {
    const struct stack *line; /* NULL if no span tells */
    const struct host_span *span;
    guint64 ns;
};

/* These cover the whole run, and are counts that no clock changes. */
struct worker_starts {
    const struct host_span *first; /* the first batch of the first start; NULL if there was none */
    guint count;
    guint steps;                   /* that have one */
    guint last_step;               /* from 0 */
    guint second_step, third_step; /* of those, from 0 */
    gboolean restarted; /* a DataLoader that had workers before got new ones, inside the loop */
    gboolean has_transient_workers; /* they end with the epoch */
};

/* The other figures cover the steady steps. */
struct feed {
    struct worker_starts starts;

    const struct host_span *longest_batch; /* of a DataLoader, or NULL */
    struct sample batch_ns;                /* with 0 for a batch that was too quick for a span */
    guint64 loader_ns;
    guint64 receiving_ns; /* of that, to take finished batches from workers */
    guint64 other_ns;     /* in iterators that are no DataLoader */

    /* These leave out what new workers cost. */
    Series wait_ns;
    guint stalls, long_stalls;
    gboolean sleeps; /* the job asked for a sleep that is a stall */

    GHashTable *culprits; /* struct culprit, by frame; or NULL */
};

/* A host_site_key_fn: the frame of the line that asks. */
const void *feed_key(const struct host_span *span);

/* A new table of struct feed, by feed_key. */
GHashTable *feeds_of(const struct rank *rank);

/* The line that takes the most time, with the time of its whole function. */
struct culprit feed_culprit(const struct feed *feed);
