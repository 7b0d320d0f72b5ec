#include "write/step_ends.h"

#include <stdbool.h>

enum {
    KNOWN_SITES = 64
};

static struct {
    bool is_named, saw_backward, is_in_update;
    /* In a loop with no backward pass, a step lasts until an optimizer is called from the same site
     * again. Those calls are one round. */
    uint32_t sites[KNOWN_SITES], calls, calls_per_round;
} loop;

static bool is_in_round(uint32_t site)
{
    for (uint32_t i = 0; i < loop.calls && i < KNOWN_SITES; i++)
        if (loop.sites[i] == site)
            return true;
    return false;
}

/* In a tail, calls have no stack and so no site. A round is then taken to be as long as the
 * previous one. */
static bool begins_round(uint32_t site)
{
    bool begins =
        loop.calls == 0 || (site ? is_in_round(site) : loop.calls >= loop.calls_per_round);
    if (begins) {
        loop.calls_per_round = loop.calls;
        loop.calls = 0;
    }
    if (loop.calls < KNOWN_SITES)
        loop.sites[loop.calls] = site;
    loop.calls++;
    return begins;
}

enum step_end step_ends_judge(const struct event_record *event)
{
    if (event->kind == EVENT_NAMED_STEP_END) {
        loop.is_named = true;
        return ENDS_NEW_STEP;
    }
    bool is_optimizer = event->kind == EVENT_OPTIMIZER_END;
    if (event->kind == EVENT_BACKWARD_BEGIN || (is_optimizer && event->amount > 0)) {
        loop.saw_backward = true;
        loop.is_in_update = false;
    }
    if (!is_optimizer || loop.is_named)
        return ENDS_NOTHING;
    bool is_new = loop.saw_backward ? !loop.is_in_update : begins_round(event->stack);
    loop.is_in_update = true;
    return is_new ? ENDS_NEW_STEP : ENDS_SAME_STEP;
}

void step_ends_reset(void)
{
    loop = (__typeof__(loop)){0};
}
