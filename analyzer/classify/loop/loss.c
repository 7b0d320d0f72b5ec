/* A loss that is written out in the loop: what it computes between the start of the forward pass
 * and the backward pass, and keeps for that pass. An accuracy that is read and dropped is not. */
#include "classify/loop/parts.h"

static const struct renaming loss = {
    CATEGORY_FORWARD, .reason = "its result leads from the forward pass to the backward pass"};

/* A model that is plain functions has no frames to show this, but its activations are saved. */
static gboolean begins_forward(const struct loop *loop, const struct event *event,
                               const struct lifetime *lifetime)
{
    guint category = event->origin->category;
    if (category == CATEGORY_FORWARD)
        return !loop_part_of(loop, event->stack);
    return category == CATEGORY_UNKNOWN && lifetime->is_saved && !event->origin->is_input_batch;
}

/* The first event of the line on which the forward pass begins, or else the stretch's end. */
static guint start_of_forward(const struct loop *loop, const struct stretch *stretch)
{
    const struct frame *line = NULL;
    guint start = stretch->first;
    for (guint i = stretch->first; i < stretch->end; i++) {
        const struct event *event = loop_event(loop, stretch, i);
        if (!event || !loop->lifetimes[i].may_feed)
            continue;
        if (event->origin->location != line)
            start = i;
        line = event->origin->location;
        if (begins_forward(loop, event, &loop->lifetimes[i]))
            return start;
    }
    return stretch->end;
}

static void find_in_stretch(const struct loop *loop, const struct stretch *stretch)
{
    for (guint i = start_of_forward(loop, stretch); i < stretch->end; i++) {
        const struct event *event = loop_event(loop, stretch, i);
        if (event && loop->lifetimes[i].may_feed && event->origin->category == CATEGORY_UNKNOWN &&
            !event->origin->is_input_batch)
            loop_add_part(loop, event->origin->entry, &loss);
    }
}

void find_loss(const struct loop *loop)
{
    for (guint i = 0; i < loop->stretches->len; i++)
        if (loop_stretch(loop, i)->leads_to_backward)
            find_in_stretch(loop, loop_stretch(loop, i));
}
