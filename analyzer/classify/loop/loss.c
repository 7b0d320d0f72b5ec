/* A loss that is written out in the loop: what it computes between the start of the forward pass
 * and the backward pass, and keeps for that pass. An accuracy that is read and dropped is not. */
#include "classify/loop/parts.h"

static const struct renaming loss = {
    CATEGORY_FORWARD, .reason = "its result leads from the forward pass to the backward pass"};

struct search {
    const struct loop *loop;
    GHashTable *uploads; /* the entries of operations that bring data, and do not compute it */
};

/* The event, if it allocates a computed tensor that may feed the backward pass. Else NULL. */
static const struct event *result_at(const struct search *search, const struct stretch *stretch,
                                     guint index)
{
    const struct event *event = loop_event(search->loop, stretch, index);
    gboolean is_result = event && search->loop->lifetimes[index].may_feed &&
                         !g_hash_table_contains(search->uploads, event->origin->entry);
    return is_result ? event : NULL;
}

/* A model that is plain functions has no frames to show this, but its activations are saved. */
static gboolean begins_forward(const struct loop *loop, const struct event *event,
                               const struct lifetime *lifetime)
{
    if (event->origin->category == CATEGORY_FORWARD)
        return !loop_part_of(loop, event->stack);
    return event->origin->category == CATEGORY_UNKNOWN && lifetime->is_saved;
}

/* The first result of the line on which the forward pass begins, or else the stretch's end. */
static guint start_of_forward(const struct search *search, const struct stretch *stretch)
{
    const struct frame *line = NULL;
    guint start = stretch->first;
    for (guint i = stretch->first; i < stretch->end; i++) {
        const struct event *event = result_at(search, stretch, i);
        if (!event)
            continue;
        if (event->origin->location != line)
            start = i;
        line = event->origin->location;
        if (begins_forward(search->loop, event, &search->loop->lifetimes[i]))
            return start;
    }
    return stretch->end;
}

static void find_in_stretch(const struct search *search, const struct stretch *stretch)
{
    for (guint i = start_of_forward(search, stretch); i < stretch->end; i++) {
        const struct event *event = result_at(search, stretch, i);
        if (event && event->origin->category == CATEGORY_UNKNOWN)
            loop_add_part(search->loop, event->origin->entry, &loss);
    }
}

void find_loss(const struct loop *loop)
{
    g_autoptr(GHashTable) uploads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < loop->timeline->events->len; i++) {
        const struct event *event = timeline_event(loop->timeline, i);
        if (event->record.kind == EVENT_COPY_H2D)
            g_hash_table_add(uploads, (void *)event->origin->entry);
    }
    for (guint i = 0; i < loop->stretches->len; i++)
        if (loop_stretch(loop, i)->leads_to_backward)
            find_in_stretch(&(struct search){loop, uploads}, loop_stretch(loop, i));
}
