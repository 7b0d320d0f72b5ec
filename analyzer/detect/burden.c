#include "detect/burden.h"

enum {
    FAR_ABOVE_MEDIAN = 3,
};

/* A line may run in training and in evaluation, whose steps must not widen the usual range. */
static struct spread usual_of(const struct steady *steady, const guint64 *series)
{
    guint64 median = (guint64)steady_spread(steady, series).usual;
    struct sample counts = {0};
    gboolean is_in_every_step = median > 0;
    for (guint step = 0; is_in_every_step && step < steady->timeline->steps->len; step++) {
        if (!steady_holds(steady, step))
            continue;
        is_in_every_step = series[step] > 0;
        sample_add(&counts, series[step], series[step] <= FAR_ABOVE_MEDIAN * median);
    }
    struct spread usual = is_in_every_step ? sample_spread(&counts) : spread_exact(0);
    sample_clear(&counts);
    return usual;
}

struct burden burden_of(const struct steady *steady, const guint64 *series)
{
    const Timeline *timeline = steady->timeline;
    struct burden burden = {.usual = usual_of(steady, series)};
    for (guint step = 0; step <= timeline->steps->len; step++) {
        double count = (double)series[step], extra = count - burden.usual.usual;
        /* A count that follows the data is a little higher now and then, and a step with a skipped
         * update is several usual ones. */
        gboolean is_merged =
            step < timeline->steps->len && timeline_step(timeline, step)->is_merged;
        if (count <= burden.usual.most || 2 * extra < burden.usual.usual ||
            (is_merged && burden.usual.usual > 0))
            continue;
        burden.outside.total += extra;
        burden.outside.most = MAX(burden.outside.most, extra);
        if (burden.outside.steps++ == 0)
            burden.outside.first_step = step + 1;
        burden.outside.last_step = step + 1;
    }
    return burden;
}
