#include "classify/loop/loop.h"

#include "classify/loop/parts.h"

static GArray *find_stretches(const Timeline *timeline)
{
    GArray *stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch));
    struct stretch stretch = {.thread = timeline->main_thread};
    gboolean in_backward = FALSE;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        guint kind = event->record.kind;
        if (!event_is_boundary(event) || (in_backward && kind != EVENT_BACKWARD_END))
            continue;
        stretch.end = i;
        stretch.thread = event->record.thread;
        stretch.leads_to_backward = kind == EVENT_BACKWARD_BEGIN;
        if (!in_backward)
            g_array_append_val(stretches, stretch);
        in_backward = kind == EVENT_BACKWARD_BEGIN;
        stretch = (struct stretch){.first = i + 1,
                                   .thread = event->record.thread,
                                   .follows_update = kind == EVENT_OPTIMIZER_END};
    }
    stretch.end = timeline->events->len;
    if (!in_backward)
        g_array_append_val(stretches, stretch);
    return stretches;
}

static gboolean has_users_category(Classifier *classifier, const struct stack *stack)
{
    for (; stack; stack = stack->caller) {
        const struct category_rule *rule =
            classifier_match(classifier, stack->frame, TRAIT_CATEGORY);
        if (rule && !rule->is_built_in)
            return TRUE;
    }
    return FALSE;
}

/* By the outermost frame, because an average may call state_dict(). It is all zeros if no frame
 * saves or averages. */
static struct renaming renaming_by_frames(Classifier *classifier, const struct stack *stack)
{
    struct renaming found = {0};
    for (; stack; stack = stack->caller) {
        const struct category_rule *rule;
        if ((rule = classifier_match(classifier, stack->frame, TRAIT_AVERAGING)))
            found = (struct renaming){CATEGORY_EMA, rule, stack->frame, NULL};
        else if ((rule = classifier_match(classifier, stack->frame, TRAIT_SAVING)))
            found = (struct renaming){CATEGORY_CHECKPOINT, rule, stack->frame, NULL};
    }
    return found;
}

/* Whether a frame that saves or averages may take an origin from this category. */
static gboolean handles_weights(guint category)
{
    return category == CATEGORY_UNKNOWN || category == CATEGORY_OPTIMIZER ||
           category == CATEGORY_PARAMETER;
}

/* It has no rule and no reason if the origin keeps its category. */
static struct renaming renaming_of(const struct loop *loop, const struct origin *origin)
{
    guint category = origin->category;
    struct renaming by_frames = renaming_by_frames(loop->classifier, origin->stack);
    if (by_frames.rule && handles_weights(category) &&
        !loop_only_lists_state(loop, origin, by_frames.rule))
        return by_frames;
    const struct renaming *part = loop_part_of(loop, origin->stack);
    if (part && (category == CATEGORY_UNKNOWN ||
                 (category == CATEGORY_FORWARD && part->category == CATEGORY_EVAL)))
        return *part;
    if (category == CATEGORY_UNKNOWN && loop_saves_state(loop, origin))
        return (struct renaming){CATEGORY_CHECKPOINT,
                                 .reason = "its line copies a state_dict() to the CPU"};
    return (struct renaming){0};
}

/* The user's rules are final, and a category that the user declares holds only what they put in
 * it. */
static const struct origin *renamed(const struct loop *loop, const struct origin *origin)
{
    struct renaming renaming = renaming_of(loop, origin);
    gboolean is_users = classifier_categories(loop->classifier)->is_declared[renaming.category] ||
                        has_users_category(loop->classifier, origin->stack);
    if (is_users || !(renaming.rule || renaming.reason))
        return origin;
    return classifier_renamed(loop->classifier, origin, &renaming);
}

static void rename_events(const struct loop *loop, Timeline *timeline)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL); /* by the first origin */
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        const struct origin *origin = g_hash_table_lookup(known, event->origin);
        if (!origin) {
            origin = renamed(loop, event->origin);
            g_hash_table_insert(known, (void *)event->origin, (void *)origin);
        }
        event->origin = origin;
    }
}

void classify_loop(Classifier *classifier, Timeline *timeline)
{
    g_autofree struct lifetime *lifetimes = lifetimes_of(timeline);
    g_autoptr(GArray) stretches = find_stretches(timeline);
    g_autoptr(GHashTable) parts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) saving_lines = find_saving_lines(timeline);
    const struct loop loop = {classifier, timeline, lifetimes, stretches, parts, saving_lines};
    find_averaging(&loop);
    find_evaluation(&loop);
    find_loss(&loop);
    rename_events(&loop, timeline);
}
