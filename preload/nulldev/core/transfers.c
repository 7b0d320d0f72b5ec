#include "nulldev/core/transfers.h"

#include <string.h>

#include "nulldev/core/device.h"
#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"

struct copy {
    void *to;
    const void *from;
    size_t size;
    bool to_is_pageable, from_is_pageable;
};

struct set {
    void *start;
    int value;
    size_t size;
};

struct mark {
    const void *start;
    size_t size;
    const char *cause;
};

/* Nothing tells when such memory is freed. */
static const char pageable_cause[] = "a CUDA graph's copy of host memory that is not pinned";

static _Thread_local const char *last_read;

/* An operation is downloading what its own kernels should have written. That is usually the length
 * of its result, so the length that the CPU found is given. The read is reported only if the
 * operation itself is not computed. */
static void read_pending(void *to, size_t size)
{
    const struct null_operation *operation = null_current_operation();
    memset(to, 0, size);
    while (operation && operation->outer && operation->count < 0)
        operation = operation->outer;
    if (operation && operation->count >= 0 && size <= sizeof operation->count)
        memcpy(to, &operation->count, size);
    last_read = operation ? operation->cause : null_pending;
}

void null_copy(void *to, const void *from, size_t size)
{
    if (!null_tracks_values()) {
        memmove(to, from, size);
    } else if (!null_block_is_on_device(null_find_block(to))) {
        const char *cause = null_cause_of(from, size);
        if (cause == null_pending)
            read_pending(to, size);
        else
            memmove(to, from, size);
        if (cause && cause != null_pending)
            last_read = cause;
    } else if (!null_drops_writes()) {
        memmove(to, from, size);
        null_copy_marks(to, from, size);
    }
}

/* Inside an operation, a memset prepares for a kernel: the memory stays pending. */
void null_set(void *start, int value, size_t size)
{
    if (null_drops_writes())
        return;
    null_fill(start, value, size);
    if (!null_current_operation())
        null_mark(start, size, NULL);
}

static void replay_copy(void *data)
{
    const struct copy *copy = data;
    if (!copy->to_is_pageable && null_replay_has_lost(copy->to, copy->size))
        return;
    const char *cause = NULL;
    if (copy->to_is_pageable || copy->from_is_pageable)
        cause = pageable_cause;
    else if (null_replay_has_lost(copy->from, copy->size))
        cause = null_lost_memory;
    if (!cause)
        null_copy(copy->to, copy->from, copy->size);
    else if (!copy->to_is_pageable && null_block_is_on_device(null_find_block(copy->to)))
        null_mark(copy->to, copy->size, cause);
    else if (null_tracks_values())
        last_read = cause;
}

void null_queue_copy(void *to, const void *from, size_t size, const void *stream)
{
    struct null_graph *graph = null_capture_of(stream);
    if (!graph) {
        null_copy(to, from, size);
    } else if (!null_current_operation()) {
        struct copy copy = {to, from, size, !null_find_block(to).kind, !null_find_block(from).kind};
        null_graph_add_bytes(graph, replay_copy, &copy, sizeof copy);
    }
}

static void replay_set(void *data)
{
    const struct set *set = data;
    if (!null_replay_has_lost(set->start, set->size))
        null_set(set->start, set->value, set->size);
}

void null_queue_set(void *start, int value, size_t size, const void *stream)
{
    struct null_graph *graph = null_capture_of(stream);
    struct set set = {start, value, size};
    if (!graph)
        null_set(start, value, size);
    else if (!null_current_operation() && null_find_block(start).kind)
        null_graph_add_bytes(graph, replay_set, &set, sizeof set);
}

static void apply_mark(const struct mark *mark)
{
    if (mark->start)
        null_mark(mark->start, mark->size, mark->cause);
    else
        null_mark_all_unwritten(mark->cause);
}

static void replay_mark(void *data)
{
    const struct mark *mark = data;
    if (!null_replay_has_lost(mark->start, mark->size))
        apply_mark(mark);
}

/* If only some other stream is being captured, the call may be on either, so both are marked. */
void null_queue_mark(const void *start, size_t size, const char *cause)
{
    struct mark mark = {start, size, cause};
    struct null_graph *graph = null_current_capture();
    if (!graph) {
        apply_mark(&mark);
        graph = null_latest_capture();
    }
    if (graph)
        null_graph_add_bytes(graph, replay_mark, &mark, sizeof mark);
}

void null_note_read(const char *cause)
{
    last_read = cause;
}

const char *null_cause_of_last_read(void)
{
    const char *cause = last_read;
    last_read = NULL;
    return cause;
}
