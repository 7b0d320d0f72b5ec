/* Turns the recorder's marks into steps. */
#include "base/sample.h"
#include "model/timeline.h"

static gboolean has_event(const Timeline *timeline, enum event_kind kind)
{
    for (guint i = 0; i < timeline->events->len; i++)
        if (timeline_event(timeline, i)->record.kind == kind)
            return TRUE;
    return FALSE;
}

/* Each of these gives the indices of the events that end a step. */

static void find_named_ends(const Timeline *timeline, GArray *ends)
{
    for (guint i = 0; i < timeline->events->len; i++)
        if (timeline_event(timeline, i)->record.kind == EVENT_NAMED_STEP_END)
            g_array_append_val(ends, i);
}

/* Optimizer calls with no backward pass between them are one update. An optimizer that is given a
 * closure runs its pass inside the call, which is still before the call ends. */
static void find_optimizer_ends(const Timeline *timeline, GArray *ends)
{
    gboolean new_update = TRUE;
    for (guint i = 0; i < timeline->events->len; i++) {
        guint kind = timeline_event(timeline, i)->record.kind;
        new_update = new_update || kind == EVENT_BACKWARD_BEGIN;
        if (kind != EVENT_OPTIMIZER_END)
            continue;
        if (new_update)
            g_array_append_val(ends, i);
        g_array_index(ends, guint, ends->len - 1) = i;
        new_update = FALSE;
    }
}

/* With no backward pass at all, an update lasts until one of its call sites comes round again. */
static void find_cycle_ends(const Timeline *timeline, GArray *ends)
{
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind != EVENT_OPTIMIZER_END)
            continue;
        if (ends->len == 0 || g_hash_table_contains(sites, event->stack)) {
            g_hash_table_remove_all(sites);
            g_array_append_val(ends, i);
        }
        g_hash_table_add(sites, (void *)event->stack);
        g_array_index(ends, guint, ends->len - 1) = i;
    }
}

static void number_events(Timeline *timeline, const GArray *ends)
{
    struct step step = {.is_examined = TRUE};
    guint32 phase = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        guint kind = event->record.kind;
        event->step = timeline->steps->len;
        event->phase = phase;
        step.backward_passes += kind == EVENT_BACKWARD_BEGIN;
        step.is_examined = step.is_examined && !event->is_tally;
        gboolean ends_step =
            event->step < ends->len && g_array_index(ends, guint, event->step) == i;
        phase += event_is_boundary(event);
        if (ends_step) {
            g_array_append_val(timeline->steps, step);
            step = (struct step){.is_examined = TRUE};
        }
    }
}

struct update_site {
    struct sample passes;
    guint64 usual_passes;
};

static void update_site_free(void *data)
{
    sample_clear(&((struct update_site *)data)->passes);
    g_free(data);
}

/* A skipped update leaves a step with a multiple of the usual number of passes. "Usual" goes by
 * the optimizer's call site, since a GAN's two updates need not have the same number. */
static void find_merged_steps(Timeline *timeline, const GArray *ends)
{
    g_autoptr(GHashTable) sites = g_hash_table_new_full(NULL, NULL, NULL, update_site_free);
    g_autoptr(GPtrArray) site_of_step = g_ptr_array_new();
    for (guint i = 0; i < ends->len; i++) {
        const struct stack *stack = timeline_event(timeline, g_array_index(ends, guint, i))->stack;
        struct update_site *site = g_hash_table_lookup(sites, stack);
        if (!site) {
            site = g_new0(struct update_site, 1);
            g_hash_table_insert(sites, (void *)stack, site);
        }
        sample_add(&site->passes, timeline_step(timeline, i)->backward_passes, 1);
        g_ptr_array_add(site_of_step, site);
    }
    for (guint i = 0; i < ends->len; i++) {
        struct update_site *site = site_of_step->pdata[i];
        struct step *step = timeline_step(timeline, i);
        if (site->passes.size > 0) {
            site->usual_passes = sample_mode(&site->passes);
            sample_clear(&site->passes);
        }
        step->is_merged = site->usual_passes > 0 && step->backward_passes > site->usual_passes &&
                          step->backward_passes % site->usual_passes == 0;
    }
}

void timeline_divide_into_steps(Timeline *timeline)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(guint));
    find_named_ends(timeline, ends);
    gboolean named = ends->len > 0;
    if (!named && has_event(timeline, EVENT_BACKWARD_BEGIN))
        find_optimizer_ends(timeline, ends);
    else if (!named)
        find_cycle_ends(timeline, ends);
    timeline->step_source = named       ? STEPS_NAMED
                            : ends->len ? STEPS_FROM_OPTIMIZER
                                        : STEPS_NOT_FOUND;
    number_events(timeline, ends);
    if (!named)
        find_merged_steps(timeline, ends);
}
