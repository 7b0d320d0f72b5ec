#include "detect/op_optimizer.h"

#include <string.h>

#include "tables/compiled_code.h"

/* A profile's range for an update is named "Optimizer.step#AdamW.step". */
#define STEP_RANGE "Optimizer.step#"

static gboolean is_step_range(const struct frame *frame)
{
    return frame_is_from(frame, LIBRARY_ANNOTATION) &&
           g_str_has_prefix(frame->function, STEP_RANGE);
}

gboolean op_is_in_update(const struct op *op)
{
    if (op->event->origin->category != CATEGORY_OPTIMIZER)
        return FALSE;
    for (const struct stack *at = op->event->stack; at; at = at->caller)
        if (is_step_range(at->frame) || (frame_is_in_pytorch(at->frame, "optim/optimizer.py") &&
                                         g_str_has_suffix(at->frame->function, "wrapper")))
            return TRUE;
    return FALSE;
}

/* Each class has a file of its name, which may start with an underscore. */
static gboolean is_code_of(const struct frame *location, const char *name)
{
    const char *own = NULL;
    if (is_step_range(location))
        own = location->function + strlen(STEP_RANGE);
    else if (frame_is_in_pytorch(location, "optim/"))
        own = strrchr(location->path, '/') + 1;
    if (!own)
        return FALSE;
    own += own[0] == '_';
    return g_ascii_strncasecmp(own, name, strlen(name)) == 0 && own[strlen(name)] == '.';
}

gboolean op_is_in_optimizer(const struct op *op, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, " ", -1);
    for (char **name = each; *name; name++)
        if (is_code_of(op->event->origin->location, *name))
            return TRUE;
    return FALSE;
}

/* Whether every update is one call, and from the same place. */
static gboolean has_one_optimizer(const Timeline *timeline)
{
    const struct event *last = NULL;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->record.kind != EVENT_OPTIMIZER_END || !event->stack)
            continue;
        if (last && (last->step == event->step || last->origin->user != event->origin->user))
            return FALSE;
        last = event;
    }
    return TRUE;
}

/* PyTorch announces only a process's first optimizer. The call must be in the same file as that
 * one's constructor, in case the job threw it away. */
const struct origin *op_optimizer_origin(const struct rank *rank, const struct op *op)
{
    const struct origin *origin = op->event->origin;
    const struct setting *made =
        settings_at(rank->timeline, SETTING_FIRST_OPTIMIZER, op->event_index);
    const struct stack *maker = made ? made->stack : NULL;
    gboolean is_same_class = FALSE;
    for (; maker && (maker->frame->kind != FRAME_PYTHON || frame_is_in_pytorch(maker->frame, ""));
         maker = maker->caller)
        is_same_class |= g_str_equal(maker->frame->path, origin->location->path);
    return maker && is_same_class && has_one_optimizer(rank->timeline)
               ? classifier_placed_at(rank->classifier, origin,
                                      classifier_origin(rank->classifier, maker))
               : origin;
}
