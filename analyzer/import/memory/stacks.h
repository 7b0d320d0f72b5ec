/* Turns a snapshot's lists of frames into stacks like those of a recording. Each list and each
 * frame is looked at once, however often it is referred to. */
#pragma once

#include "import/common/trace_writer.h"
#include "import/memory/pickle.h"

typedef struct snapshot_stacks SnapshotStacks;

enum {
    SNAPSHOT_MOST_NAME_MEGABYTES = 64
};

/* All fields are 0 for a list with no frames. */
struct snapshot_stack {
    guint32 number; /* in the trace */
    guint32 root;   /* a hash of its outermost Python function, which tells threads apart */
    guint32 backward_caller;     /* the stack down to backward(), if this thread is inside that */
    gboolean is_autograd_thread; /* it is on one of autograd's own threads */
    gboolean has_native_frames;
};

/* It borrows both. */
SnapshotStacks *snapshot_stacks_new(const Pickle *pickle, TraceWriter *writer);
void snapshot_stacks_free(SnapshotStacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SnapshotStacks, snapshot_stacks_free)

struct snapshot_stack snapshot_stack_of(SnapshotStacks *stacks, pickle_value frames);

/* Stands for the stack of an autograd thread, in a snapshot that keeps only Python frames. */
struct snapshot_stack snapshot_stack_of_autograd(SnapshotStacks *stacks);

/* Stands for the line that called backward(), where that is not known. */
guint32 snapshot_stack_of_unknown_caller(SnapshotStacks *stacks);

/* Whether frames were left out because their names passed the limit. */
gboolean snapshot_stacks_overflowed(const SnapshotStacks *stacks);
