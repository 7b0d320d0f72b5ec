/* Writes the replays of a snapshot's devices as the events of one process, in order of time. */
#pragma once

#include "import/memory/replay.h"
#include "import/memory/stacks.h"

/* What the report has to qualify. Bytes are those of the device with the highest peak. */
struct written {
    guint64 peak_bytes;
    guint64 most_bytes;    /* that the peak may be, given the blocks of unsure size */
    guint64 earlier_bytes; /* allocated when the history begins */
    gboolean has_history, guessed_autograd;
};

/* `replays` holds Replay. Times count from `start_us`. */
struct written snapshot_write_events(TraceWriter *writer, SnapshotStacks *stacks,
                                     const GPtrArray *replays, const GArray *optimizer_ends,
                                     guint64 start_us);
