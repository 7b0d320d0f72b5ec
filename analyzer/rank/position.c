#include "rank/position.h"

#include "base/text.h"
#include "rank/steady.h"

static const char start[] = "start", forward[] = "forward", backward[] = "backward",
                  update[] = "update", loop[] = "loop";

/* An unexamined step says only "loop" where an examined one says "start" or "forward". */
static gboolean is_within_loop(const char *stage, const char *other)
{
    return g_str_equal(stage, loop) && (g_str_equal(other, start) || g_str_equal(other, forward));
}

gboolean stages_agree(struct position one, struct position other)
{
    return !one.stage || !other.stage || one.stage == other.stage ||
           is_within_loop(one.stage, other.stage) || is_within_loop(other.stage, one.stage);
}

static gboolean is_training_work(const Timeline *timeline, const struct event *event)
{
    guint kind = event->record.kind;
    gboolean is_work = kind == EVENT_LAUNCH || kind == EVENT_MEMSET || kind == EVENT_COPY_D2D ||
                       kind == EVENT_COLLECTIVE || (event_is_host_copy(event) && !event->wait.kind);
    return is_work && event->stack &&
           (event->record.thread == timeline->main_thread || event->record.phase > 0);
}

static const char *stage_after(const char *stage, const struct event *event, gboolean runs_model)
{
    if (event->record.kind == EVENT_BACKWARD_BEGIN)
        return backward;
    if (event->record.kind == EVENT_BACKWARD_END)
        return update;
    if (event_is_boundary(event) || !stage)
        return start;
    return runs_model && stage != backward ? forward : stage;
}

struct position progress_advance(struct progress *progress, const Timeline *timeline,
                                 const struct event *event)
{
    gboolean is_work = is_training_work(timeline, event);
    gboolean runs_model = is_work && event->origin->base_category == CATEGORY_FORWARD;
    const struct event *last = progress->last_work;
    progress->stage = stage_after(progress->stage, event, runs_model);
    progress->is_training |=
        runs_model || progress->stage == backward || event->step >= timeline->set_up_steps;
    if (is_work)
        progress->last_work = event;
    if (!event->wait.kind)
        return (struct position){0};

    gboolean is_examined = event->step >= LEAST_WARM_UP_STEPS &&
                           event->step < timeline->steps->len &&
                           timeline_step(timeline, event->step)->is_examined;
    gboolean is_stage_unknown =
        !is_examined && (progress->stage == start || progress->stage == forward);
    struct position position = {g_intern_static_string(is_stage_unknown ? loop : progress->stage),
                                NULL};
    if (last && last->record.kind == EVENT_COPY_D2H && last->step == event->step)
        position.after = g_intern_static_string(AFTER_DOWNLOAD);
    else if (last && is_examined)
        position.after = text_intern("%s", last->origin->operation);
    return position;
}
