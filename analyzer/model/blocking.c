/* Finds the copies that block. PyTorch never calls cudaMemcpy: its blocking copy is an asynchronous
 * copy and then a sync of the same stream, both made by one operation. */
#include <string.h>

#include "model/timeline_parts.h"

static gboolean same_place(const struct frame *a, const struct frame *b)
{
    /* In C, the two calls are on different lines of one function. */
    return a == b || (a->kind == FRAME_NATIVE && a->function == b->function);
}

static gboolean has_python(const GPtrArray *frames, guint from)
{
    for (guint i = from; i < frames->len; i++)
        if (((const struct frame *)frames->pdata[i])->kind == FRAME_PYTHON)
            return TRUE;
    return FALSE;
}

/* Whether one operation made both calls. In a Python job, an operation is one call from Python into
 * native code. In a native job it is a function that makes one of the calls directly. */
static gboolean same_operation(const struct stack *copy_stack, const struct stack *sync_stack)
{
    g_autoptr(GPtrArray) copy = stack_frames(copy_stack);
    g_autoptr(GPtrArray) sync = stack_frames(sync_stack);
    guint shortest = MIN(copy->len, sync->len);
    guint shared = 0;
    while (shared < shortest && same_place(copy->pdata[shared], sync->pdata[shared]))
        shared++;
    if (has_python(copy, shared) || has_python(sync, shared))
        return FALSE;
    /* A stripped function is named by its return address, which differs between the two calls. So
     * only the depth of the stacks can be compared. */
    gboolean unnamed = copy->len == sync->len && shared + 2 == shortest &&
                       strchr(((const struct frame *)copy->pdata[shared])->function, '+');
    if (shared + 1 >= shortest || unnamed)
        return TRUE;
    return has_python(copy, 0) &&
           ((const struct frame *)copy->pdata[shared - 1])->kind == FRAME_NATIVE;
}

void timeline_find_blocking_copies(Timeline *timeline)
{
    g_autoptr(GHashTable) last_copy = g_hash_table_new(NULL, NULL);   /* by thread */
    g_autoptr(GHashTable) known_pairs = g_hash_table_new(NULL, NULL); /* copy's stack to sync's */
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        void *thread = GUINT_TO_POINTER(event->record.thread);
        if (event_is_host_copy(event)) {
            event->blocks = !(event->record.flags & EVENT_ASYNC);
            g_hash_table_insert(last_copy, thread, event);
        }
        if (event->record.kind != EVENT_SYNC_STREAM || !(event->record.flags & EVENT_AWAITS_COPY))
            continue;
        struct event *copy = g_hash_table_lookup(last_copy, thread);
        if (!copy || copy->blocks)
            continue;
        if (g_hash_table_lookup(known_pairs, copy->stack) == event->stack ||
            same_operation(copy->stack, event->stack)) {
            g_hash_table_insert(known_pairs, (void *)copy->stack, (void *)event->stack);
            copy->blocks = true;
            event->ends_copy = true;
            copy->record.duration_ns += event->record.duration_ns;
        }
    }
}
