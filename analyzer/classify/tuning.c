#include "classify/tuning.h"

enum {
    LEAST_STEPS = 4, /* a region's first run and its capture take two, and a new shape two more */
};

/* Whether it is in over half of the steps, and still goes on in the last quarter. */
static gboolean never_ends(const Timeline *timeline)
{
    guint steps = timeline->steps->len, tuning_steps = 0, last = G_MAXUINT;
    for (guint i = 0; i < timeline->events->len; i++) {
        const struct event *event = timeline_event(timeline, i);
        if (event->origin->is_tuning && trace_event_waits(&event->record) && event->step != last &&
            event->step < steps) {
            tuning_steps++;
            last = event->step;
        }
    }
    return tuning_steps > MAX(LEAST_STEPS, steps / 2) && last >= steps - steps / 4;
}

void classify_tuning(Classifier *classifier, Timeline *timeline)
{
    gboolean is_endless = never_ends(timeline);
    for (guint i = 0; i < timeline->events->len; i++) {
        struct event *event = timeline_event(timeline, i);
        guint flags = event->record.flags;
        if (event->origin->is_tuning &&
            (flags & EVENT_REPLAYED || (is_endless && trace_event_waits(&event->record))))
            event->origin = classifier_counted_tuning(classifier, event->origin);
    }
}
