/* A value for each step. Only those above 0 are kept, so a site that seldom fires costs little
 * however long the run is. All that follows the last step counts as one more step. */
#pragma once

#include <glib.h>

struct point {
    guint step; /* from 0 */
    guint64 value;
};

/* Zero it to start. */
typedef struct series {
    GArray *points; /* struct point, by step */
} Series;

/* Adds to the step's value. This takes constant time while steps come in order. */
void series_add(Series *series, guint step, guint64 value);

/* Takes time in proportion to the two lengths. */
void series_add_all(Series *series, const Series *more);

void series_clear(Series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

static inline guint series_length(const Series *series)
{
    return series->points ? series->points->len : 0;
}

static inline struct point series_point(const Series *series, guint index)
{
    return g_array_index(series->points, struct point, index);
}
