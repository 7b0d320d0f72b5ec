#include "rank/workload.h"

#include "classify/origin.h"

enum step_worth {
    STEP_WITHOUT_OPERATORS,
    STEP_UNFINISHED, /* what follows the last step, or the whole of a run with none */
    STEP_UNSTEADY,
    STEP_STEADY,
};

static enum step_worth worth_of(const struct steady *steady, guint step)
{
    if (step >= steady->timeline->steps->len)
        return STEP_UNFINISHED;
    return steady_holds(steady, step) ? STEP_STEADY : STEP_UNSTEADY;
}

static guint64 count_work(const Timeline *timeline, const guint8 *worths, enum step_worth best)
{
    guint64 work = 0;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (worths[event->step] == best && trace_is_work(&event->record) &&
            !event->origin->is_exempt)
            work += event->count;
    }
    return work;
}

struct workload workload_of(const struct steady *steady)
{
    const Timeline *timeline = steady->timeline;
    const GPtrArray *all = timeline->operators.all;
    struct workload workload = {.ops = g_ptr_array_new()};
    if (all->len == 0)
        return workload;
    g_autofree guint8 *worths = g_new0(guint8, timeline->steps->len + 1);
    enum step_worth best = STEP_UNFINISHED;
    for (guint i = 0; i < all->len; i++) {
        guint step = ((const struct op *)all->pdata[i])->event->step;
        worths[step] = (guint8)worth_of(steady, step);
        best = MAX(best, (enum step_worth)worths[step]);
    }
    for (guint step = 0; step <= timeline->steps->len; step++)
        workload.steps += worths[step] == best;
    workload.other_launches = count_work(timeline, worths, best);
    for (guint i = 0; i < all->len; i++) {
        struct op *op = all->pdata[i];
        if (!op->does_work || worths[op->event->step] != best || op->event->origin->is_exempt)
            continue;
        g_ptr_array_add(workload.ops, op);
        workload.other_launches -= MIN(op->launches, workload.other_launches);
    }
    return workload;
}

void workload_clear(struct workload *workload)
{
    g_clear_pointer(&workload->ops, g_ptr_array_unref);
}
