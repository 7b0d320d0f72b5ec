/* Shared by the files that each recognise one part of a training loop. */
#pragma once

#include "classify/origin.h"

/* What became of the tensor that an event allocates. All zeros for any other event. */
struct lifetime {
    guint freed_at; /* an event's index; G_MAXUINT if it is never freed */
    /* It may feed the pass or update that comes next: it is still there when that begins, or when
     * another such tensor is made. Nothing else can, but by writing into an older tensor. */
    bool may_feed;
    bool is_saved; /* a backward pass frees it */
};

/* A new array, by event. */
struct lifetime *lifetimes_of(const Timeline *timeline);

/* The events between two boundaries, outside any backward pass. */
struct stretch {
    guint first, end;
    guint32 thread; /* that trains */
    gboolean leads_to_backward, follows_update;
};

struct loop {
    Classifier *classifier;
    const Timeline *timeline;
    const struct lifetime *lifetimes;
    const GArray *stretches; /* struct stretch */
    GHashTable *parts;       /* from a stack to the struct renaming of all that runs under it */
    GHashTable *saving_lines;
};

static inline const struct stretch *loop_stretch(const struct loop *loop, guint index)
{
    return &g_array_index(loop->stretches, struct stretch, index);
}

/* The event, if it has a stack and is the training thread's own work. Else NULL. */
static inline const struct event *loop_event(const struct loop *loop, const struct stretch *stretch,
                                             guint index)
{
    const struct event *event = timeline_event(loop->timeline, index);
    gboolean is_own = event->stack && event->record.thread == stretch->thread &&
                      !event->origin->is_exempt && !event_is_host_allocation(event);
    return is_own ? event : NULL;
}

static inline void loop_add_part(const struct loop *loop, const struct stack *stack,
                                 const struct renaming *renaming)
{
    if (stack && !g_hash_table_contains(loop->parts, stack))
        g_hash_table_insert(loop->parts, (void *)stack, (void *)renaming);
}

/* The innermost part that the stack is in, or NULL. */
static inline const struct renaming *loop_part_of(const struct loop *loop,
                                                  const struct stack *stack)
{
    const struct renaming *part = NULL;
    for (; stack && !part; stack = stack->caller)
        part = g_hash_table_lookup(loop->parts, stack);
    return part;
}

/* A new set of the lines, as frames, that copy tensors to the host and compute nothing. */
GHashTable *find_saving_lines(const Timeline *timeline);

/* Whether the origin is on such a line, which calls state_dict(). */
gboolean loop_saves_state(const struct loop *loop, const struct origin *origin);

/* Whether the rule that the origin matches is that for state_dict(), and its line saves nothing. */
gboolean loop_only_lists_state(const struct loop *loop, const struct origin *origin,
                               const struct category_rule *rule);

void find_averaging(const struct loop *loop);
void find_evaluation(const struct loop *loop);
void find_loss(const struct loop *loop); /* after find_evaluation */
