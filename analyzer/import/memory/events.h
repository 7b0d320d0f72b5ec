/* Writes the replays of a snapshot's devices as the events of one process, in order of time. */
#pragma once

#include "import/memory/replay.h"
#include "import/memory/stacks.h"

/* What the report's notices need to know. Bytes are those of the device with the highest peak. */
struct history_summary {
    guint64 peak_bytes;
    guint64 max_peak_bytes; /* an upper bound, since some blocks' sizes are uncertain */
    guint64 earlier_bytes;  /* allocated when the history begins */
    gboolean has_history, guessed_autograd;
};

/* `replays` holds Replay. Times count from `start_us`. */
struct history_summary snapshot_write_events(TraceWriter *writer, SnapshotStacks *stacks,
                                             const GPtrArray *replays, const GArray *optimizer_ends,
                                             guint64 start_us);
