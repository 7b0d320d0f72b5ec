/* Which steps are steady: those after warm-up that hold exactly one update. */
#pragma once

#include "model/timeline.h"

enum {
    LEAST_WARM_UP_STEPS = 2,
    STEADY_STEPS_FOR_A_GATE = 10,
};

struct steady {
    const Timeline *timeline;
    guint warm_up;
    guint merged; /* after warm-up */
    guint count;
};

struct steady steady_after(const Timeline *timeline, guint warm_up);

/* `step` may be the number that follows the last step. */
gboolean steady_holds(const struct steady *steady, guint step);
