#include "base/times.h"

#include "base/containers.h"

static guint64 time_of(const void *element)
{
    return *(const guint64 *)element;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(time_of(left), time_of(right));
}

void times_sort(GArray *array)
{
    g_array_sort(array, compare_times);
}

guint times_until(const GArray *array, guint64 time_ns)
{
    return array_upper_bound(array, time_of, time_ns);
}
