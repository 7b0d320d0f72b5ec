/* Turns the recorder's marks into steps. Forward passes are not marked, so between two optimizer
 * calls a backward pass is the evidence of a new iteration. preload/write/step_ends.c follows the
 * same rules for a tail. */
#include "base/sample.h"
#include "model/timeline_parts.h"

static gboolean has_event(const Timeline *timeline, enum event_kind kind)
{
    for (guint i = 0; i < timeline->events->len; i++)
        if (timeline_event(timeline, i)->record.kind == kind)
            return TRUE;
    return FALSE;
}

/* Whether this is an optimizer call whose backward pass a CUDA graph replayed. Such a pass leaves
 * no events of its own. */
static gboolean follows_replay(const struct event *event)
{
    return event->record.kind == EVENT_OPTIMIZER_END && event->record.amount > 0;
}

/* Whether the recorder took a compiled region's write to a parameter for this optimizer call. */
static gboolean is_inferred(const struct event *event)
{
    const struct stack *at = event->stack;
    while (at && at->frame->kind != FRAME_PYTHON)
        at = at->caller;
    return at && g_str_equal(at->frame->function, "increment_version");
}

/* The index of the first event that may end a step. Writes before the first true optimizer call
 * came from a forward pass. */
static guint first_update(const Timeline *timeline)
{
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind == EVENT_OPTIMIZER_END && !is_inferred(event))
            return i;
    }
    return 0;
}

/* Each find_*_ends function appends the indices of the events that end a step. */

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
    for (guint i = first_update(timeline); i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        guint kind = event->record.kind;
        new_update = new_update || kind == EVENT_BACKWARD_BEGIN || follows_replay(event);
        if (kind != EVENT_OPTIMIZER_END)
            continue;
        if (new_update)
            g_array_append_val(ends, i);
        g_array_index(ends, guint, ends->len - 1) = i;
        new_update = FALSE;
    }
}

/* In a job with no backward pass, a new update begins when an optimizer call site repeats. */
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
    guint64 start_ns = 0;
    /* CPU tensors with a stack, less those without one. A loader thread may allocate a few without
     * a stack just after an examined step begins, so the majority decides. */
    gint64 cpu_tensors = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        guint kind = event->record.kind;
        event->step = timeline->steps->len;
        if (kind == EVENT_BACKWARD_BEGIN) {
            step.backward_passes++;
            step.pass_sites += GPOINTER_TO_SIZE(event->stack);
        }
        if (follows_replay(event) && timeline->steps_to_first_replay == 0)
            timeline->steps_to_first_replay = event->step + 1;
        if (kind == EVENT_CPU_TENSOR_ALLOC)
            cpu_tensors += event->is_tally ? -(gint64)event->count : 1;
        if (event->is_tally && !event_is_host_allocation(event))
            step.is_examined = FALSE;
        gboolean ends_step =
            event->step < ends->len && g_array_index(ends, guint, event->step) == i;
        if (ends_step) {
            step.update_site = kind == EVENT_OPTIMIZER_END ? event->stack : NULL;
            step.is_examined = step.is_examined && cpu_tensors >= 0;
            step.duration_ns = event->record.time_ns - MIN(start_ns, event->record.time_ns);
            step.last_event = i;
            g_array_append_val(timeline->steps, step);
            start_ns = event->record.time_ns;
            cpu_tensors = 0;
            step = (struct step){.is_examined = TRUE};
        }
    }
}

/* Whether the step is one of three in a row with the same number of passes. That is a schedule, as
 * when gradient accumulation is ramped up, and not a skipped update. */
static gboolean is_schedule(const GPtrArray *steps, guint index)
{
    guint passes = ((const struct step *)steps->pdata[index])->backward_passes;
    guint run = 0;
    for (guint i = index < 2 ? 0 : index - 2; i < steps->len && i <= index + 2 && run < 3; i++)
        run = ((const struct step *)steps->pdata[i])->backward_passes == passes ? run + 1 : 0;
    return run == 3;
}

/* When an update is skipped, the step has a multiple of the usual backward passes, from the usual
 * lines. An extra pass from another line, such as a gradient penalty's, does not count. */
static void mark_merged(void *update_site, void *value, void *data)
{
    (void)update_site, (void)data;
    const GPtrArray *steps = value;
    struct sample passes = {0}, sites = {0};
    for (guint i = 0; i < steps->len; i++) {
        sample_add(&passes, ((const struct step *)steps->pdata[i])->backward_passes, 1);
        sample_add(&sites, ((const struct step *)steps->pdata[i])->pass_sites, 1);
    }
    guint64 usual_passes = sample_mode(&passes);
    guint64 usual_sites = sample_mode(&sites);
    for (guint i = 0; usual_passes > 0 && i < steps->len; i++) {
        struct step *step = steps->pdata[i];
        guint64 times = step->backward_passes / usual_passes;
        step->is_merged = times > 1 && step->backward_passes == times * usual_passes &&
                          step->pass_sites == times * usual_sites && !is_schedule(steps, i);
    }
    sample_clear(&passes);
    sample_clear(&sites);
}

/* Steps are compared only with those that end at the same optimizer call site, because a GAN's two
 * updates may have different passes. */
static void find_merged_steps(Timeline *timeline)
{
    g_autoptr(GHashTable) by_site =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < timeline->steps->len; i++) {
        struct step *step = timeline_step(timeline, i);
        if (!g_hash_table_contains(by_site, step->update_site))
            g_hash_table_insert(by_site, (void *)step->update_site, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_site, step->update_site), step);
    }
    g_hash_table_foreach(by_site, mark_merged, NULL);
}

void timeline_divide_into_steps(Timeline *timeline)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(guint));
    find_named_ends(timeline, ends);
    gboolean named = ends->len > 0;
    if (named) {
        timeline->step_source = STEPS_NAMED;
    } else {
        if (has_event(timeline, EVENT_BACKWARD_BEGIN))
            find_optimizer_ends(timeline, ends);
        else
            find_cycle_ends(timeline, ends);
        timeline->step_source = ends->len > 0 ? STEPS_FROM_OPTIMIZER : STEPS_NOT_FOUND;
    }
    timeline->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    number_events(timeline, ends);
    if (!named)
        find_merged_steps(timeline);
}
