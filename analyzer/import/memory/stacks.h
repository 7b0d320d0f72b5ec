/* Turns a snapshot's lists of frames into stacks like those of a recording. Each list and each
 * frame is looked at once, however often it is referred to. */
#pragma once

#include "import/common/trace_writer.h"
#include "import/memory/pickle.h"

typedef struct snapshot_stacks SnapshotStacks;

enum {
    SNAPSHOT_MOST_NAME_MEGABYTES = 64
};

/* Numbers are the trace's, and all are 0 for a list with no frames. */
struct snapshot_stack {
    guint32 number;
    guint32 root; /* stands for its outermost Python function, which tells threads apart */
    guint32 backward_caller; /* its part down to backward(), if it is in that on the same thread */
    gboolean is_autograds;   /* it is on one of autograd's own threads */
    gboolean has_native_frames;
};

/* It borrows both. */
SnapshotStacks *snapshot_stacks_new(const Pickle *pickle, TraceWriter *writer);
void snapshot_stacks_free(SnapshotStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SnapshotStacks, snapshot_stacks_free)

struct snapshot_stack snapshot_stack_of(SnapshotStacks *stacks, pickle_value frames);

/* For one of autograd's threads, where only Python's frames were kept and it had none. */
struct snapshot_stack snapshot_stack_of_autograd(SnapshotStacks *stacks);

/* Stands for the line that called backward(), where that is not known. */
guint32 snapshot_stack_of_unknown_caller(SnapshotStacks *stacks);

/* Whether frames were left out because their names passed the limit. */
gboolean snapshot_stacks_overflowed(const SnapshotStacks *stacks);
