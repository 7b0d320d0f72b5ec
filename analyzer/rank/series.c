#include "rank/series.h"

void series_add(Series *series, guint step, guint64 value)
{
    if (value == 0)
        return;
    if (!series->points)
        series->points = g_array_new(FALSE, FALSE, sizeof(struct point));
    guint end = series->points->len;
    while (end > 0 && series_point(series, end - 1).step > step)
        end--;
    if (end > 0 && series_point(series, end - 1).step == step)
        g_array_index(series->points, struct point, end - 1).value += value;
    else
        g_array_insert_vals(series->points, end, &(struct point){step, value}, 1);
}

void series_add_all(Series *series, const Series *more)
{
    Series sum = {0};
    guint own = 0, other = 0;
    while (own < series_length(series) || other < series_length(more)) {
        gboolean takes_own = other == series_length(more) ||
                             (own < series_length(series) &&
                              series_point(series, own).step <= series_point(more, other).step);
        struct point point = takes_own ? series_point(series, own++) : series_point(more, other++);
        series_add(&sum, point.step, point.value);
    }
    series_clear(series);
    *series = sum;
}

void series_clear(Series *series)
{
    g_clear_pointer(&series->points, g_array_unref);
}
