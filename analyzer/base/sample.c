#include "base/sample.h"

#include "base/containers.h"

struct run {
    guint64 value;
    guint64 times;
};

void sample_add(struct sample *sample, guint64 value, guint64 times)
{
    if (times == 0)
        return;
    if (!sample->runs)
        sample->runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    GArray *runs = sample->runs;
    if (runs->len > 0 && g_array_index(runs, struct run, runs->len - 1).value == value)
        g_array_index(runs, struct run, runs->len - 1).times += times;
    else
        g_array_append_vals(runs, &(struct run){value, times}, 1);
    sample->size += times;
}

static int compare_runs(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;
    return COMPARE(a->value, b->value);
}

guint64 sample_median(struct sample *sample)
{
    if (sample->size == 0)
        return 0;
    g_array_sort(sample->runs, compare_runs);
    const struct run *run = &g_array_index(sample->runs, struct run, 0);
    for (guint64 seen = run->times; seen <= sample->size / 2; seen += run->times)
        run++;
    return run->value;
}

guint64 sample_mean(const struct sample *sample)
{
    guint64 sum = 0;
    for (guint i = 0; sample->size > 0 && i < sample->runs->len; i++)
        sum += g_array_index(sample->runs, struct run, i).value *
               g_array_index(sample->runs, struct run, i).times;
    return sum / MAX(sample->size, 1);
}

guint64 sample_mode(struct sample *sample)
{
    struct run best = {0};
    struct run current = {0};
    if (sample->size == 0)
        return 0;
    g_array_sort(sample->runs, compare_runs);
    for (guint i = 0; i < sample->runs->len; i++) {
        struct run run = g_array_index(sample->runs, struct run, i);
        run.times += run.value == current.value ? current.times : 0;
        current = run;
        if (current.times > best.times)
            best = current;
    }
    return best.value;
}

struct spread sample_spread(struct sample *sample)
{
    guint64 usual = sample_median(sample), times = 0;
    for (guint i = 0; sample->size > 0 && i < sample->runs->len; i++)
        if (g_array_index(sample->runs, struct run, i).value == usual)
            times += g_array_index(sample->runs, struct run, i).times;
    if (4 * times >= 3 * sample->size)
        return spread_exact((double)usual);
    const struct run *runs = &g_array_index(sample->runs, struct run, 0);
    return (struct spread){(double)runs[0].value, (double)usual,
                           (double)runs[sample->runs->len - 1].value};
}

void sample_clear(struct sample *sample)
{
    if (sample->runs)
        g_array_unref(sample->runs);
    *sample = (struct sample){0};
}
