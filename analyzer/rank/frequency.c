#include "rank/frequency.h"

#include "base/text.h"
#include "rank/spread.h"

#define DATA_SLACK 1.1    /* an evaluation's count may vary with its data */
#define LENGTH_SLACK 1.25 /* on the steps with more than usual, in a run of another length */

enum {
    FAR_ABOVE_MEDIAN = 3,
};

/* Steps far above the median are left out: a line may run in evaluation too, which must not widen
 * its usual range. */
static struct spread usual_of(const struct steady *steady, const Series *series, guint64 median)
{
    struct sample counts = {0};
    guint steps_fired = 0;
    for (guint i = 0; i < series_length(series); i++) {
        struct point point = series_point(series, i);
        if (!steady_holds(steady, point.step))
            continue;
        steps_fired++;
        if (point.value <= FAR_ABOVE_MEDIAN * median)
            sample_add(&counts, point.value, 1);
    }
    struct spread usual = steps_fired == steady->count ? sample_spread(&counts) : spread_exact(0);
    sample_clear(&counts);
    return usual;
}

struct frequency frequency_of(const struct steady *steady, const Series *series)
{
    const Timeline *timeline = steady->timeline;
    double median = steady_spread(steady, series).usual;
    struct frequency frequency = {.usual = usual_of(steady, series, (guint64)median)};
    for (guint i = 0; i < series_length(series); i++) {
        guint step = series_point(series, i).step;
        double count = (double)series_point(series, i).value;
        double extra = count - frequency.usual.usual;
        /* Two kinds of higher step are still usual: a count that varies with the data is a little
         * higher now and then, and a step with a skipped update holds several iterations. */
        gboolean is_merged =
            step < timeline->steps->len && timeline_step(timeline, step)->is_merged;
        if (count <= frequency.usual.most || 2 * extra < frequency.usual.usual ||
            (is_merged && frequency.usual.usual > 0))
            continue;
        if (extra > 2 * frequency.outside.most && step < timeline->steps->len)
            frequency.outside.step_of_jump = step + 1;
        frequency.beyond_median += MAX(count - median, 0);
        frequency.outside.total += extra;
        frequency.outside.most = MAX(frequency.outside.most, extra);
        if (frequency.outside.steps++ == 0)
            frequency.outside.first_step = step + 1;
        frequency.outside.last_step = step + 1;
    }
    return frequency;
}

struct frequency frequency_from_steps(struct spread count, guint steps, guint steady_steps)
{
    if (steps >= steady_steps)
        return (struct frequency){.usual = count};
    guint period = steady_steps / (steps + 1) + 1;
    return (struct frequency){.outside = {.total = count.usual * steps,
                                          .most = count.most,
                                          .steps = steps,
                                          .first_step = period,
                                          .last_step = period * steps}};
}

gboolean frequency_merge_if_alike(struct frequency *frequency, const struct frequency *other)
{
    struct spread own = frequency->usual, more = other->usual;
    gboolean both_vary = own.least < own.most && more.least < more.most;
    if (frequency->outside.total != other->outside.total ||
        frequency->outside.steps != other->outside.steps ||
        (!both_vary && (own.least != more.least || own.most != more.most)))
        return FALSE;
    frequency->usual = spread_worst(own, more);
    frequency->usual.least = MIN(own.least, more.least);
    return TRUE;
}

const char *frequency_text(const struct frequency *frequency, gboolean is_of_stalls, guint steps,
                           double *mean)
{
    double first = frequency->usual.most > 0 ? frequency->usual.most : frequency->outside.total;
    const char *noun = "";
    if (is_of_stalls)
        noun = first == 1 ? " stall" : " stalls";
    const char *usual = spread_text(UNIT_CALLS, frequency->usual);
    *mean = frequency_total(frequency, steps) / MAX(steps, 1);
    if (first == 0)
        return is_of_stalls ? "no stall" : "found";
    if (frequency->outside.steps == 0)
        return text_intern("%s%s per step", usual, noun);
    if (frequency->usual.most == 0 && frequency->outside.first_step > steps)
        return text_intern("%.0f%s after the last step", first, noun);
    if (frequency->usual.most == 0)
        return text_intern("%.0f%s in %u of %u steps", first, noun,
                           MIN(frequency->outside.steps, steps), steps);
    return text_intern("%s%s per step and %.0f more", usual, noun, frequency->outside.total);
}

/* How many steps of a run of `other` steps would have more than the usual count, if such steps come
 * at regular intervals. If they stopped early in this run, they stop there in the other too. */
static double steps_expected(const struct frequency *frequency, guint steps, guint other)
{
    double first = frequency->outside.first_step, last = frequency->outside.last_step;
    double period = frequency->outside.steps > 1 ? (last - first) / (frequency->outside.steps - 1)
                                                 : MAX(first - 1, steps + 1 - first);
    gboolean goes_on = last + 2 * period > steps + 1;
    double end = goes_on ? other + 1 : MIN(last, other + 1);
    return first > end ? 0 : 1 + (end - first) / MAX(period, 1);
}

struct amount frequency_allowed(const struct frequency *frequency, guint steps, guint other,
                                guint seen)
{
    /* Even a run of the same length may have one more such step, depending on where it ends. */
    guint own = frequency->outside.steps, least = own, most = own > 1 ? own + 1 : own;
    if (steps != other && own > 0 && steps > 0) {
        double expected = steps_expected(frequency, steps, other);
        double scaled = (double)own * other / steps; /* a warm-up may be a share of the run */
        least = (guint)MIN(MIN(expected, scaled), own);
        most = (guint)MIN(MAX(expected, scaled * (own + 1) / own) * LENGTH_SLACK + 1, other + 1);
        /* A run may have a fixed number of evaluations or rollouts, whatever its length. */
        if (seen <= own + 1 && seen + 1 >= own)
            most = MAX(most, seen);
    }
    double each = (double)(guint64)MIN(frequency->outside.most * DATA_SLACK, 1e18);
    /* A loop after the last step may read one value for each step, so it grows with the run. */
    if (frequency->outside.first_step > steps && each >= steps && steps > 0)
        each = MAX(each, each * other / steps);
    struct amount allowed = {frequency->usual.most,
                             frequency->usual.most * (other + 1) + each * CLAMP(seen, least, most)};
    /* What is in most steps may be in all of them in another run. */
    if (2 * own > steps + 1)
        allowed.usual += frequency->outside.most;
    return allowed;
}

gboolean frequency_is_unreached(const struct frequency *frequency, guint steps, guint other)
{
    guint first = MAX(frequency->outside.first_step, frequency->outside.step_of_jump);
    return first > other + 1 && first <= steps;
}

struct amount frequency_excess(const struct frequency *high, guint steps,
                               const struct frequency *low, guint low_steps)
{
    guint seen = high->usual.most > 0 && low->usual.most == 0 ? G_MAXUINT : high->outside.steps;
    struct amount cover = frequency_allowed(low, low_steps, steps, seen);
    if (low->usual.usual > 0 && spread_compare(low->usual, high->usual, (struct tolerance){0}) > 0)
        cover.usual = low->usual.usual;
    double usual = MAX(high->usual.usual - cover.usual, 0);
    double total = frequency_is_unreached(high, steps, low_steps) ? high->usual.usual * steps
                                                                  : frequency_total(high, steps);
    return (struct amount){usual, MAX(total - cover.total, usual * steps)};
}

void amount_cancel(struct amount *credit, struct amount *debt)
{
    double usual = MIN(credit->usual, debt->usual), total = MIN(credit->total, debt->total);
    *credit = (struct amount){credit->usual - usual, credit->total - total};
    debt->usual -= usual;
    debt->total = MAX(debt->total - total, debt->usual);
}
