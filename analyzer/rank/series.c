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

void series_clear(Series *series)
{
    g_clear_pointer(&series->points, g_array_unref);
}
