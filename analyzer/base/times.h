/* Arrays that are kept in order of time. Each element begins with its time, as a guint64. */
#pragma once

#include <glib.h>

/* Equal times keep their order. */
void times_sort(GArray *array);

/* How many elements have a time of `time_ns` or less: the index of the first that is later. */
guint times_until(const GArray *array, guint64 time_ns);
