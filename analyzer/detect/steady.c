#include "detect/steady.h"

struct steady steady_after(const Timeline *timeline, guint warm_up)
{
    struct steady steady = {.timeline = timeline, .warm_up = MIN(warm_up, timeline->steps->len)};
    for (guint step = steady.warm_up; step < timeline->steps->len; step++)
        ++*(timeline_step(timeline, step)->is_merged ? &steady.merged : &steady.count);
    return steady;
}

gboolean steady_holds(const struct steady *steady, guint step)
{
    return step >= steady->warm_up && step < steady->timeline->steps->len &&
           !timeline_step(steady->timeline, step)->is_merged;
}
